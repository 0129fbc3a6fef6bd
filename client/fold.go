package client

import (
	"math"
	"slices"

	"google.golang.org/protobuf/proto"

	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

const (
	// A stream is replaced by a folded one when it holds this much, and then each time that it has doubled.
	firstFoldBytes = 1 << 20
	// The newest nodes stay whole: they can still be repaired, and the latency check looks back over them.
	keptWhole = 16
)

// fold turns old settled nodes into summaries. A stream cannot unlearn branches, so a new one must follow.
func (e *evidence) fold() {
	open := slices.DeleteFunc(slices.Clone(e.live), func(n *node) bool { return !n.isShared() || n.stands() })
	for _, n := range e.live[:max(0, len(e.live)-keptWhole)] {
		if n.isFoldable(open) {
			n.fold()
		}
	}
	e.live = slices.DeleteFunc(e.live, func(n *node) bool { return n.state == folded || n.checked != nil && n.checked.state == folded })

	// A baseline matters only between a write and a read that are both still in the evidence.
	earliest := uint64(math.MaxUint64)
	for _, n := range e.live {
		if n.isShared() {
			earliest = min(earliest, n.shared.first)
		}
	}
	e.baselines = slices.DeleteFunc(e.baselines, func(b *pb.Baseline) bool { return b.GetSequence() < earliest })
}

// isFoldable reports whether the node and its dependencies are done with, and it hides nothing from the open shared nodes.
func (n *node) isFoldable(open []*node) bool {
	isDone := n.state == settled && (n.stands() || n.run.client.shadowed()) && n.checked == nil && len(n.turn) == 0
	if !isDone || slices.ContainsFunc(n.deps, func(dep *node) bool { return dep.stands() && dep.state != folded }) {
		return false
	}
	return !n.isShared() || !slices.ContainsFunc(open, func(reader *node) bool {
		return reader.shared.first < n.shared.last && (reader.running > 0 || reader.shared.last > n.shared.first)
	})
}

// fold leaves of the node only a message that depends on nothing, so that a long loop's evidence does not grow.
func (n *node) fold() {
	n.summary = proto.CloneOf(n.spec)
	n.summary.Isolation, n.summary.RequiredObservations = pb.Isolation_ISOLATION_PRIVATE_STATE, nil
	// A count cannot stand for a cross-check, nor for a vote that only shadow mode let through.
	if n.given || !n.stands() || n.checker != nil && n.checker.usage.Branches > 0 {
		n.summary.Outcome = &pb.Node_Given{Given: &pb.Given{Value: n.winner.ballot, Replaced: n.replaced}}
	} else {
		count := n.committed.GetCount()
		summary := &pb.Summary{
			Value: n.committed.GetValue(), Replicas: count.GetReplicas(), Support: count.GetSupport(),
			RunnerUp: new(uint32(0)), EarlierBranches: uint32(n.usage.Branches) - count.GetReplicas(),
		}
		if tally := count.GetTally(); len(tally) > 1 {
			summary.RunnerUp = new(tally[1].GetSupport())
		}
		n.summary.Outcome = &pb.Node_Summary{Summary: summary}
	}
	n.cutOffDrafts()
	n.state, n.branches, n.memo, n.copies, n.checker = folded, nil, nil, nil, nil
	if n.endorsers == nil {
		n.winner.branch = nil
	}
}

// cutOffDrafts has the drafts that the node read sent without what is above them, since a lane may run through
// every turn of a loop. That hides nothing if the node's COMMIT gave each of their branches a seat of its own.
func (n *node) cutOffDrafts() {
	seated := n.seated()
	if int(n.committed.GetCount().GetReplicas()) != len(seated) {
		return
	}
	for i, draft := range n.deps {
		isUnread := func(text *outcome) bool {
			return !slices.ContainsFunc(seated, func(b *Branch) bool { return b.inputs[i] == text })
		}
		if draft.draft && draft.running == 0 && !slices.ContainsFunc(draft.voters(), isUnread) {
			draft.isCutOff = true
		}
	}
}
