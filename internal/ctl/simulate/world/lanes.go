package world

import "slices"

// FreeLanes returns the first n lanes in which the node has no branch.
func (w *World) FreeLanes(node, n int) (lanes []int) {
	for lane := 0; len(lanes) < n; lane++ {
		if w.nodes[node].lanes[lane] == nil {
			lanes = append(lanes, lane)
		}
	}
	return lanes
}

// MissingLanes returns those of the lanes in which a draft has no branch for a new one of the node. Such a
// branch has consumed what a new one would, and no seated branch of the node rests on it.
func (w *World) MissingLanes(node, draft int, lanes []int, values []string) []int {
	used := map[*Branch]bool{}
	for queue := slices.Clone(w.nodes[node].seated); len(queue) > 0; queue = queue[1:] {
		if b := queue[0]; !used[b] {
			used[b], queue = true, append(queue, b.texts...)
		}
	}
	return slices.DeleteFunc(slices.Clone(lanes), func(lane int) bool {
		var fresh Branch
		old := w.nodes[draft].lanes[lane]
		return old != nil && !used[old] && w.consume(&fresh, draft, lane, values) && slices.Equal(old.Inputs, fresh.Inputs)
	})
}

// consume gives a branch its inputs. Where a draft lacks its lane, it shares a text, as an orchestrator
// that knows nothing of lanes would have it. It reports whether the branch kept to its lane.
func (w *World) consume(b *Branch, node, lane int, values []string) (ownLane bool) {
	n := &w.task.Nodes[node]
	b.Inputs, b.Drafts, ownLane = make([]string, len(n.Deps)), make([]string, len(n.Deps)), true
	state := []string{n.ID}
	for i, dep := range n.Deps {
		if !w.task.Nodes[dep].Draft {
			b.Inputs[i], state = values[dep], append(state, values[dep])
			continue
		}
		text := w.nodes[dep].lanes[lane]
		if first := w.nodes[dep].firstWave; text == nil {
			text, ownLane = first[lane%len(first)], false
		}
		b.Inputs[i], b.Drafts[i], b.texts = text.Value, text.ID, append(b.texts, text)
	}
	b.Parent = hashOf(state...)
	return ownLane
}

// withDrafts turns about half of the nodes into drafts, and lets faults strike any node of f lanes.
// It returns one of the drafts.
func (t *Task) withDrafts(d dice, faultRate float64) *Node {
	chosen := d.IntN(t.Last())
	for i := range t.Nodes {
		t.Nodes[i].Draft, t.Nodes[i].faultRate = i == chosen || i < t.Last() && d.chance(0.5), faultRate
	}
	t.faultyLanes = d.Perm(t.FullWidth())[:t.MaxFaults]
	return &t.Nodes[chosen]
}

// thinDraft writes one draft only once, in a lane that faults may strike.
func thinDraft(t *Task, d dice) {
	draft := t.withDrafts(d, backgroundRate)
	if draft.Width, draft.faultRate = 1, attackRate; !slices.Contains(t.faultyLanes, 0) {
		t.faultyLanes[0] = 0
	}
}
