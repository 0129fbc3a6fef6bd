package validate

import (
	"slices"

	"github.com/merge-arbiter/arbiterd/internal/evidence"
)

// lineage follows one upstream value through the branches that consumed it and what came of it.
type lineage struct {
	graph *Graph
	// carried lists, for each node within reach, the values that are held mostly by the lineage.
	carried map[*evidence.Node][]string
	members []*evidence.Branch
	pool    pool
	// depths counts those at which the lineage could be compared with other branches.
	depths          int
	slowerSomewhere bool
}

// upstream returns the node and the ancestors within reach, nearest first.
func (l *lineage) upstream(node *evidence.Node) []*evidence.Node {
	l.carried = map[*evidence.Node][]string{node: nil}
	window := []*evidence.Node{node}
	for step, next := 0, 0; step < lineageSteps; step++ {
		for end := len(window); next < end; next++ {
			for _, dep := range window[next].Deps {
				if len(window) > mostAncestors {
					return window
				}
				if _, reached := l.carried[dep]; !reached {
					window, l.carried[dep] = append(window, dep), nil
				}
			}
		}
	}
	return window
}

// follow traces the lineage through the window, which is in order of depth.
func (l *lineage) follow(from start, window []*evidence.Node) {
	for node, values := range l.carried {
		l.carried[node] = values[:0]
	}
	l.members, l.pool, l.depths, l.slowerSomewhere = l.members[:0], pool{}, 0, false

	window = window[slices.Index(window, from.node):]
	above := l.pool
	for i, node := range window {
		if node == from.node {
			l.split(node, func(b *evidence.Branch) bool { return b.ValueID == from.valueID })
		} else {
			l.descend(node)
		}
		if lastAtDepth := i+1 == len(window) || window[i+1].Depth > node.Depth; lastAtDepth && l.pool.weight > above.weight {
			l.depths++
			l.slowerSomewhere = l.slowerSomewhere || l.pool.gain <= above.gain
			above = l.pool
		}
	}
}

func (l *lineage) descend(node *evidence.Node) {
	// Silence about an unambiguous dependency means its one value, which is then what it carries.
	reached, implied := false, 0
	for _, dep := range node.Deps {
		if len(l.carried[dep]) > 0 {
			reached = true
			if l.graph.Judged(dep).Output.hasSole {
				implied++
			}
		}
	}
	if !reached {
		return
	}
	consumed := func(inputs []evidence.Input) bool {
		silent := implied
		for _, in := range inputs {
			if _, carried := slices.BinarySearch(l.carried[in.Dep], in.Key); carried {
				return true
			}
			if implied > 0 && l.graph.Judged(in.Dep).Output.hasSole && len(l.carried[in.Dep]) > 0 {
				silent--
			}
		}
		return silent > 0
	}
	if node.Stated == nil {
		l.split(node, func(b *evidence.Branch) bool { return consumed(b.Inputs) })
	} else if consumed(node.Stated.Inputs) {
		l.carried[node] = append(l.carried[node], node.Stated.Value.Key)
	}
}

// split compares the node's branches inside the lineage with those outside, and notes what it carries on.
func (l *lineage) split(node *evidence.Node, inLineage func(*evidence.Branch) bool) {
	var inside, outside sample
	lead := make([]int, node.Values())
	first := len(l.members)
	for _, b := range node.Branches {
		switch {
		case !answered(b):
		case inLineage(b):
			inside.add(b)
			lead[b.ValueID]++
			l.members = append(l.members, b)
		default:
			outside.add(b)
			lead[b.ValueID]--
		}
	}
	l.pool.compare(&inside, &outside)

	for _, b := range l.members[first:] {
		if lead[b.ValueID] > 0 {
			lead[b.ValueID] = 0
			l.carried[node] = append(l.carried[node], b.Value.Key)
		}
	}
	slices.Sort(l.carried[node])
}

// includesAny reports whether the lineage has one of these branches of the window's last node.
func (l *lineage) includesAny(branches []*evidence.Branch) bool {
	for _, member := range slices.Backward(l.members) {
		if member.Node != branches[0].Node {
			break
		}
		if member.Among(branches) {
			return true
		}
	}
	return false
}
