package client

import (
	"context"
	"slices"

	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

// open readies a draft for the steps after it under the daemon's present terms, and writes nothing yet.
func (n *node) open(ctx context.Context) error {
	if n.state == failed {
		return n.failure
	}
	if err := n.takeTerms(ctx); err != nil {
		return err
	}
	if n.state == declared {
		if err := n.introduce(ctx); err != nil {
			return err
		}
		n.advance(declared, voting)
	}
	n.single = n.isFixed() || n.fewest == 1 && n.check == nil && !slices.ContainsFunc(n.deps, (*node).hasLanes)
	return nil
}

// supply returns the draft's result for each lane. It writes those that are missing, and
// has the daemon look them over before any call is spent on them. The caller holds the node's turn.
func (n *node) supply(ctx context.Context, lanes []int) ([]*outcome, error) {
	defer n.endTurn(nil)
	n.replicas = max(n.replicas, slices.Max(lanes)+1) // the default budget grows with the lanes
	if err := n.open(ctx); err != nil {
		return nil, err
	}
	wanted := slices.Clone(lanes)
	if n.single {
		clear(wanted)
	}
	for wrote := false; ; wrote = true {
		results, missing := n.lookUp(wanted)
		var err error
		switch {
		case n.run.client.shadowed() && (wrote || missing == nil):
			return results, nil
		case missing != nil:
			err = n.write(ctx, missing)
		case n.state == settled || n.isFixed():
			return results, nil
		default:
			err = n.vote(ctx)
		}
		if err != nil {
			return nil, err
		}
	}
}

// lookUp returns the result that each lane has, and the lanes to write.
func (n *node) lookUp(lanes []int) (results []*outcome, missing []int) {
	n.copyEndorsers()
	for _, lane := range lanes {
		result := n.inLane(lane)
		if results = append(results, result); result == nil {
			missing = append(missing, lane)
		}
	}
	if len(n.branches) == 0 && n.hasLanes() {
		for lane := range n.fewest {
			missing = append(missing, lane)
		}
	}
	return results, slices.Compact(slices.Sorted(slices.Values(missing)))
}

// write runs the draft's function once in each of the lanes.
func (n *node) write(ctx context.Context, lanes []int) error {
	if n.run.client.shadowed() {
		return n.writeShadowed(ctx, lanes)
	}
	if reason := n.hopeless(); reason != nil {
		return n.refusal(nil, reason)
	}
	if err := n.order(max(0, len(lanes)-n.owed)); err != nil {
		return n.refusal(nil, err)
	}
	n.advance(settled, voting)
	if _, err := n.launch(ctx, lanes, nil); err != nil {
		return err
	}
	return n.await(ctx)
}

// isSound reports whether a decision finds nothing wrong with a draft, which never commits.
func isSound(decision *pb.Decision) bool {
	return decision.GetVerdict() == pb.Verdict_VERDICT_PROVISIONAL && len(decision.GetRemedies()) == 0
}
