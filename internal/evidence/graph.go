package evidence

import (
	"cmp"
	"slices"

	"github.com/merge-arbiter/arbiterd/internal/evidence/ledger"
	"github.com/merge-arbiter/arbiterd/internal/match"
	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

// Node is a node's message with its references resolved and its settings filled in.
type Node struct {
	Msg   *pb.Node
	ID    string
	Index int // in order of arrival
	// Depth is the longest chain of dependencies and checkers above the node.
	Depth int

	*Settings

	Deps       []*Node // by id
	Dependents []*Node
	Checked    *Node // the node that this one recomputes
	Checkers   []*Node
	Branches   []*Branch // by id
	// Stated is the outcome of a given or summarized node, and nil for one that has branches.
	Stated *Statement
	// NearestDraft is set if lanes run through the node. It is the node itself if that joins lanes. Otherwise the node
	// is given, or a draft that tolerates no fault, and this is a draft whose lanes it passes on.
	NearestDraft *Node
	// BelowDraft means that lanes run through a dependency.
	BelowDraft bool
	// SharesSamples means that the node is a draft, and has a sample id that another draft has too.
	SharesSamples bool

	unresolved bool  // its statement has yet to be read from Msg
	grown      bool  // it got a branch in this message
	unordered  int32 // upstream neighbours that order has yet to place
	ledgerless int   // branches that have no ledger
	// values numbers, by key, the values that the branches hold. It is nil while they all agree, as they mostly do.
	values    map[string]int
	ledger    ledger.Node
	size      size
	sentIn    int // the last message that held it
	changedIn int
}

// Branch is a branch's message with its references resolved.
type Branch struct {
	Msg       *pb.Branch
	Node      *Node
	Place     int // in Node.Branches
	Value     match.Value
	ValueID   int     // see Node.ValueID
	Domain    *Domain // set only where SHARED_FAULT_DOMAIN is enforced
	Discarded bool
	Inputs    []Input // by dependency id
	Ledger    ledger.Branch

	size       size
	sentIn     int
	amended    bool
	unresolved bool // its inputs have yet to be read from Msg
	// towardFamily is a union-find link. See Family.
	towardFamily *Branch
}

// ID returns the branch's id.
func (b *Branch) ID() string { return b.Msg.Id }

// Failed reports whether the branch crashed, timed out, abstained or was cancelled.
func (b *Branch) Failed() bool { return b.Msg.Status == pb.BranchStatus_BRANCH_STATUS_FAILED }

// SampleIDs yields the ids of the samples behind the branch.
func (b *Branch) SampleIDs(yield func(string) bool) {
	if b.Msg.SampleId != "" && !yield(b.Msg.SampleId) {
		return
	}
	for _, id := range b.Msg.SampleIds {
		if !yield(id) {
			return
		}
	}
}

// Given reports whether the node's value is taken without a vote.
func (n *Node) Given() bool { return n.Msg.GetGiven() != nil }

// Summarized reports whether the node states the outcome of an earlier vote.
func (n *Node) Summarized() bool { return n.Msg.GetSummary() != nil }

// Draft reports whether the node takes no vote, and hands each consumer the value of one branch.
func (n *Node) Draft() bool { return n.Msg.Draft }

// Isolated reports whether the node declares either kind of isolation.
func (n *Node) Isolated() bool { return n.Msg.Isolation != pb.Isolation_ISOLATION_UNSPECIFIED }

// Sealed reports whether the node's branches are plain samples of one prompt.
func (n *Node) Sealed() bool { return n.Msg.Isolation == pb.Isolation_ISOLATION_SEALED }

// Pending returns the number of branches that are launched and not yet reported.
func (n *Node) Pending() int { return max(0, int(n.Msg.Launched)-len(n.Branches)) }

// Values returns how many distinct values the branches hold, whatever their status.
func (n *Node) Values() int { return max(len(n.values), min(len(n.Branches), 1)) }

// ValueID returns the number, from zero, of a value that a branch holds.
func (n *Node) ValueID(key string) (id int, held bool) {
	if n.values == nil {
		return 0, len(n.Branches) > 0 && n.Branches[0].Value.Key == key
	}
	id, held = n.values[key]
	return id, held
}

// ByID orders nodes by the bytes of their ids.
func ByID(a, b *Node) int { return cmp.Compare(a.ID, b.ID) }

// UpstreamFirst orders nodes by depth, then id.
func UpstreamFirst(a, b *Node) int {
	if a.Depth != b.Depth {
		return a.Depth - b.Depth
	}
	return ByID(a, b)
}

// BranchIDs returns the branches' ids, in the same order.
func BranchIDs(branches []*Branch) []string {
	if len(branches) == 0 {
		return nil
	}
	ids := make([]string, len(branches))
	for i, b := range branches {
		ids[i] = b.ID()
	}
	return ids
}

func (n *Node) dependency(id string) *Node {
	i, found := slices.BinarySearchFunc(n.Deps, id, func(dep *Node, id string) int { return cmp.Compare(dep.ID, id) })
	if !found {
		return nil
	}
	return n.Deps[i]
}

// Ledgers yields the ledgers of the node's branches.
func (n *Node) Ledgers(yield func(*ledger.Branch) bool) {
	for _, b := range n.Branches {
		if !yield(&b.Ledger) {
			return
		}
	}
}

// Downstream yields the nodes that are judged directly after this one.
func (n *Node) Downstream(yield func(*Node) bool) {
	for _, next := range n.Dependents {
		if !yield(next) {
			return
		}
	}
	if n.Checked != nil {
		yield(n.Checked)
	}
}

// Upstream yields the nodes that are judged directly before this one.
func (n *Node) Upstream(yield func(*Node) bool) {
	for _, above := range [...][]*Node{n.Deps, n.Checkers} {
		for _, node := range above {
			if !yield(node) {
				return
			}
		}
	}
}

// BranchesByID orders branches by the bytes of their ids.
func BranchesByID(a, b *Branch) int { return cmp.Compare(a.ID(), b.ID()) }

// Among reports whether the branch is in a list that is in order of id.
func (b *Branch) Among(branches []*Branch) bool {
	_, found := slices.BinarySearchFunc(branches, b, BranchesByID)
	return found
}
