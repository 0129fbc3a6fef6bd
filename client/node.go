package client

import (
	"context"
	"errors"
	"fmt"
	"time"

	"google.golang.org/protobuf/proto"

	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

// node is a declared step, whatever the type of its value.
type node struct {
	run              *Run
	id               string
	spec             *pb.Node // what never changes of its evidence
	deps             []*node
	checker, checked *node
	given, shared    bool
	replicas, budget int
	timeout          time.Duration
	do               func(context.Context, *Branch) (value []byte, answer string, err error)
	wake             chan struct{} // a branch ended, or a decision came

	// turn is held by the one goroutine that drives the node, and guards these.
	turn       lock
	started    bool
	owed       int  // branches that are paid for and not yet launched
	oneByOne   bool // its branches were entangled, so they now take turns
	written    bool // the winner's writes are in the store
	effectsRun int

	// The run's mutex guards the rest.
	calls       int
	branches    []*Branch
	running     int
	memo        *memo
	samples     map[string]string // response id to the sample id under which it was first reported
	touched     map[string]bool   // keys that its branches wrote straight to the store
	first, last uint64            // on the run's clock, around those accesses
	stated      *outcome          // a given node's latest result
	lastFailure error             // of a branch
	failure     error             // the node can never be committed

	decision   *pb.Decision // the latest
	committed  *pb.Decision // the latest COMMIT that was carried out in full
	winner     *outcome
	inputs     []*pb.Input // those behind the latest COMMIT
	final      bool        // the winner was returned or acted on, so it cannot be replaced
	overturned bool        // and the caller was told that it lost its COMMIT
	passed     bool        // in shadow mode: the commonest answer was carried out
	folded     bool
}

// outcome is what a branch that ran to its end produced.
type outcome struct {
	value   []byte
	ballot  string
	inputs  []*pb.Input
	writes  map[string]content
	effects []queuedEffect
}

func (r *Run) newNode(name string) *node {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.turns[name]++
	return &node{
		run:     r,
		id:      fmt.Sprintf("%s#%d", name, r.turns[name]),
		wake:    make(chan struct{}, 1),
		turn:    newLock(),
		memo:    &memo{},
		samples: map[string]string{},
		touched: map[string]bool{},
	}
}

// reject keeps the first fault found in a declaration.
func (n *node) reject(err error) {
	if err != nil && n.failure == nil {
		n.failure = fmt.Errorf("arbiter: step %q: %w", n.id, err)
	}
}

func (n *node) refusal(decision *pb.Decision, reason error) error {
	n.run.mu.Lock()
	defer n.run.mu.Unlock()
	return &RefusedError{Node: n.id, Decision: proto.CloneOf(decision), Err: errors.Join(reason, n.lastFailure)}
}

// fail ends the node for good.
func (n *node) fail(err error) error {
	n.run.mu.Lock()
	defer n.run.mu.Unlock()
	n.failure = err
	return err
}

func (n *node) nudge() {
	select {
	case n.wake <- struct{}{}:
	default:
	}
}

// stands reports whether the arbiter still says what was carried out. The caller holds the run's mutex.
func (n *node) stands() bool {
	return n.failure == nil && n.committed != nil && isCommit(n.decision) && n.same(n.decision.GetValue(), n.committed.GetValue())
}

func (n *node) same(a, b string) bool {
	return a == b || normalize(a, n.spec.GetValueMatch()) == normalize(b, n.spec.GetValueMatch())
}

// message returns the node as the daemon should know it. The caller holds the run's mutex.
func (n *node) message() *pb.Node {
	message := proto.CloneOf(n.spec)
	switch {
	case n.given:
		message.Outcome = &pb.Node_Given{Given: &pb.Given{Value: n.stated.ballot, Inputs: n.stated.inputs}}
	case n.folded:
		count := n.committed.GetCount()
		message.Isolation, message.RequiredObservations = pb.Isolation_ISOLATION_PRIVATE_STATE, nil
		message.Outcome = &pb.Node_Summary{Summary: &pb.Summary{
			Value: n.committed.GetValue(), Inputs: n.inputs, Replicas: count.GetReplicas(), Support: count.GetSupport(),
		}}
	default:
		message.Launched, message.FirstSequence = uint32(len(n.branches)), n.first
	}
	return message
}
