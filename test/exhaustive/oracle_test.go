package exhaustive

import (
	"math/bits"
	"slices"
)

// mayBeWrong reports whether some choice of at most f faults at each node leaves the last node's value
// with no sound branch behind it. good holds, for the nodes so far, the values that have one.
func mayBeWrong(graph []*node, f, value int, good [][]bool) bool {
	if len(good) == len(graph) {
		return !good[len(good)-1][value]
	}
	n := graph[len(good)]
	var units []string
	for i := range n.reported {
		if unit := n.faultUnit(i); !slices.Contains(units, unit) {
			units = append(units, unit)
		}
	}
	for faults := range uint(1) << len(units) {
		if bits.OnesCount(faults) > f {
			continue
		}
		sound := make([]bool, n.offered())
		for i, b := range n.branches {
			if b.status == voted && faults&(1<<slices.Index(units, n.faultUnit(i))) == 0 && fedWell(n, b, good) {
				sound[b.value] = true
			}
		}
		if mayBeWrong(graph, f, value, append(good, sound)) {
			return true
		}
	}
	return false
}

// fedWell takes an unnamed input to be the worst that it could have been.
func fedWell(n *node, b branch, good [][]bool) bool {
	for d, dep := range n.deps {
		if input := b.inputs[d]; input == unnamed && (len(good[dep]) == 0 || slices.Contains(good[dep], false)) || input != unnamed && !good[dep][input] {
			return false
		}
	}
	return true
}

// owed returns the value that Live says must commit, if the graph meets its terms.
func owed(graph []*node, f, lead int) (value int, ok bool) {
	var winners [3]int
	for index, n := range graph {
		var votes [5]int
		seats := 0
		for _, b := range n.branches {
			if b.link != independent {
				return 0, false
			}
			if b.status != discarded {
				seats++
			}
			if b.status != voted {
				continue
			}
			poisoned := false
			for d, dep := range n.deps {
				if b.inputs[d] == unnamed && graph[dep].offered() > 1 {
					return 0, false
				}
				poisoned = poisoned || b.inputs[d] != unnamed && b.inputs[d] != winners[dep]
			}
			if !poisoned {
				votes[b.value]++
			}
		}
		winners[index] = slices.IndexFunc(votes[:], func(support int) bool { return 2*support > seats })
		if lead > 0 {
			winners[index] = aheadBy(votes[:], lead+n.pending)
		}
		if seats < 2*f+1 || winners[index] < 0 || votes[winners[index]] <= f {
			return 0, false
		}
	}
	return winners[len(graph)-1], true
}

// aheadBy returns the value that has this many more votes than every other, or -1.
func aheadBy(votes []int, lead int) int {
	ranked := slices.Sorted(slices.Values(votes))
	if first, second := ranked[len(ranked)-1], ranked[len(ranked)-2]; first-second >= lead {
		return slices.Index(votes, first)
	}
	return -1
}

// mayLeadBy reports whether the value keeps its lead however the pending branches vote. Where branches are linked
// or could be poisoned it gives the value the benefit of the doubt: all its holders count, and none of the others.
func mayLeadBy(n *node, value, lead int) bool {
	var votes [5]int
	for _, b := range n.branches {
		if b.status == voted && (b.value == value || b.link == independent && len(n.deps) == 0) {
			votes[b.value]++
		}
	}
	return aheadBy(votes[:], lead+n.pending) == value
}
