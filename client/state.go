package client

// state is how far a step has come. Only the goroutine that holds the step's turn changes it.
//
//	declared → voting → writing → acting → settled → folded
//	             ↕
//	            held → approved
//
// A step may be voted on again after its COMMIT. It then keeps its state, so that nothing is carried out twice.
//
// A draft is voting once it is open, and settled while the daemon has found nothing wrong with its branches.
// One that has a check is approved when a text has been accepted.
type state int

const (
	declared state = iota // no branch has been ordered
	voting                // it has no winner yet
	held                  // its vote was refused, and a reviewer may approve a proposal
	approved              // a given step stands in for it
	writing               // the winner's writes are not all in the store
	acting                // the winner's effects have not all run
	settled               // the winner's writes and effects were carried out
	folded                // a summary has replaced its branches
	failed                // it can never be committed
)

// claim says whether a step's winner can still be replaced.
type claim int

const (
	replaceable claim = iota
	binding           // the winner was returned or acted on
	overturned        // it is binding, and the caller was told that it lost its COMMIT
)

// advance moves the node from one state to another. In any other state it does nothing.
func (n *node) advance(from, to state) {
	if n.state == from {
		n.state = to
	}
}

// fail ends the node for good.
func (n *node) fail(err error) error {
	n.state, n.failure = failed, err
	return err
}

// stands reports whether the arbiter still says what was carried out.
func (n *node) stands() bool {
	return n.state != failed && n.committed != nil && isCommit(n.decision) && n.same(n.decision.GetValue(), n.committed.GetValue())
}

func (n *node) isSettled() bool {
	if n.draft && n.check == nil {
		return n.state == voting || n.state == settled
	}
	if n.run.client.shadowed() {
		return n.state == settled || n.state == folded
	}
	return n.current().stands()
}

// current returns the node whose value later steps use.
func (n *node) current() *node {
	if n.state == approved {
		return n.standIn
	}
	return n
}
