package client

import (
	"math"
	"slices"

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
	var open []*node
	for _, n := range e.live {
		if n.isShared() && !n.stands() {
			open = append(open, n)
		}
	}
	for _, n := range e.live[:max(0, len(e.live)-keptWhole)] {
		if len(n.turn) == 0 && n.isFoldable(open) {
			n.state = folded
			n.branches, n.memo, n.copies, n.checker = nil, nil, nil, nil
			if n.endorsers == nil {
				n.winner.branch = nil
			}
		}
	}
	e.live = slices.DeleteFunc(e.live, func(n *node) bool { return n.state == folded })

	// A baseline matters only between a write and a read that are both still in the evidence.
	earliest := uint64(math.MaxUint64)
	for _, n := range e.live {
		if n.isShared() {
			earliest = min(earliest, n.shared.first)
		}
	}
	e.baselines = slices.DeleteFunc(e.baselines, func(b *pb.Baseline) bool { return b.GetSequence() < earliest })
}

// summary stands for the branches of a folded node.
func (n *node) summary() *pb.Summary {
	count := n.committed.GetCount()
	inputs := slices.DeleteFunc(slices.Clone(n.inputs), func(input *pb.Input) bool { return input.GetBranchId() != "" })
	summary := &pb.Summary{
		Value: n.committed.GetValue(), Inputs: inputs, Replicas: count.GetReplicas(), Support: count.GetSupport(),
		RunnerUp: new(uint32(0)), EarlierBranches: uint32(n.usage.Branches) - count.GetReplicas(),
	}
	if tally := count.GetTally(); len(tally) > 1 {
		summary.RunnerUp = new(tally[1].GetSupport())
	}
	return summary
}

// isFoldable reports whether a summary would be judged as the node is, and hide nothing from the open shared nodes.
func (n *node) isFoldable(open []*node) bool {
	if n.state != settled || !n.stands() || n.checked != nil || n.checker != nil && n.checker.usage.Branches > 0 {
		return false
	}
	return !n.isShared() || !slices.ContainsFunc(open, func(reader *node) bool {
		return reader.shared.first < n.shared.last && (reader.running > 0 || reader.shared.last > n.shared.first)
	})
}
