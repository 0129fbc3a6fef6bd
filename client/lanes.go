package client

import (
	"cmp"
	"context"
	"slices"
)

// Lanes are numbered alike in the whole run. A branch in lane k reads, of each draft above it, a branch that was
// written in lane k. So branches in different lanes share no draft, however the drafts are joined.

// hasLanes reports whether the node gives each lane a result of its own.
func (n *node) hasLanes() bool { return n.draft && !n.single }

// freeLanes picks the lanes for new branches: first those whose drafts are already written.
func (n *node) freeLanes(count int) (lanes []int) {
	taken, written := map[int]bool{}, map[int]int{}
	for _, b := range n.seated() {
		taken[b.lane] = !n.draft || n.inLane(b.lane) != nil
	}
	for _, dep := range n.deps {
		dep.copyEndorsers()
		for lane := range dep.lanes {
			// In shadow mode the first branch must get lane 0, which holds the program's own values.
			if !taken[lane] && !n.run.client.shadowed() {
				lanes, written[lane] = append(lanes, lane), written[lane]+1
			}
		}
	}
	for lane, found := 0, 0; found < count; lane++ {
		if !taken[lane] {
			lanes, found = append(lanes, lane), found+1
		}
	}
	slices.SortFunc(lanes, func(a, b int) int { return cmp.Or(written[b]-written[a], a-b) })
	return slices.Compact(lanes)[:count]
}

// indexFor returns the index of a new branch. A draft passes over the fault domains that its other lanes hold, since a
// shared one would join two lanes. If none is free, it takes that of the lane's voter.
func (n *node) indexFor(lane, next int) int {
	count := len(n.domains)
	if !n.draft || count == 0 {
		return next
	}
	for index := next; index < next+count; index++ {
		if !slices.ContainsFunc(n.seated(), func(b *Branch) bool { return b.lane != lane && b.domain() == n.domains[index%count] }) {
			return index
		}
	}
	return next + (lane%count+count-next%count)%count
}

// inputsFor returns, for each lane, the results of the node's dependencies. It has the missing drafts written.
func (n *node) inputsFor(ctx context.Context, lanes []int) ([][]*outcome, error) {
	r := n.run
	inputs := make([][]*outcome, len(lanes))
	for i, lane := range lanes {
		for _, dep := range n.deps {
			inputs[i] = append(inputs[i], dep.winner)
		}
		// The lane's drafts may be what the node fails on. A lane can be long, so try the nearest ones first.
		if failures := n.failuresInARow(lane); failures > 0 && failures%2 == 0 && !r.client.shadowed() {
			n.forgetDrafts(lane, failures > 2)
		}
	}

	return inputs, n.eachDependency(ctx, func(dep *node) bool { return dep.draft }, func(at int, draft *node) error {
		results, err := draft.supply(ctx, lanes)
		for i, result := range results {
			inputs[i][at] = result
		}
		n.inheritContamination(draft)
		return err
	})
}

// failuresInARow counts the node's latest branches in a lane that gave no value.
func (n *node) failuresInARow(lane int) (inARow int) {
	for _, b := range n.branches {
		if b.lane == lane {
			if inARow++; b.votes() {
				inARow = 0
			}
		}
	}
	return inARow
}

// forgetDrafts has the drafts that the node reads written anew for a lane, and maybe those above them.
// The old ones keep their seats, since other steps may rest on them.
func (n *node) forgetDrafts(lane int, allTheWayUp bool) {
	for _, dep := range n.deps {
		if dep.hasLanes() && dep.lanes[lane] != nil {
			if delete(dep.lanes, lane); allTheWayUp {
				dep.forgetDrafts(lane, true)
			}
		}
	}
}

// inLane returns a draft's result for a lane, if it has one that may be used.
func (n *node) inLane(lane int) *outcome {
	if result := n.lanes[lane]; result != nil && result.isCurrent() {
		return result
	}
	return nil
}

// isCurrent reports whether a draft's result, and all that it was written from, still stands.
func (o *outcome) isCurrent() bool {
	b := o.branch
	if o.currentAt > b.node.run.revisedAt {
		return true
	}
	if !b.isSeated() || !b.node.holdsKey(o.product) {
		return false
	}
	for i, input := range b.inputs {
		if dep := b.node.deps[i]; dep.draft && !input.isCurrent() || !dep.draft && !dep.same(input.ballot, dep.winner.ballot) {
			return false
		}
	}
	o.currentAt = b.node.run.tick()
	return true
}
