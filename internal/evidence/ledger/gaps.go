package ledger

import (
	"container/heap"
	"slices"
)

// gapHeap holds the nodes that may have made writes that no ledger lists, earliest first.
type gapHeap []*Node

// GapStart is the point on the run's clock from which unlisted writes may have happened.
type GapStart struct {
	sequence uint64
	exists   bool
}

// Doubts reports whether an unlisted write could have come before a read with this sequence.
func (f GapStart) Doubts(sequence uint64) bool {
	return f.exists && (sequence == 0 || f.sequence <= sequence)
}

// GapStart returns the earliest first_sequence among the nodes with a gap in their ledgers.
func (x *Index) GapStart() GapStart { return x.gaps.start() }

// Gaps returns up to limit of the nodes whose gaps cast doubt on a read with this sequence, earliest first.
func (x *Index) Gaps(sequence uint64, limit int) []*Node {
	var found []*Node
	// The next in order is always a child of one that was taken.
	for frontier := []int{0}; len(found) < limit && len(frontier) > 0 && len(x.gaps) > 0; {
		least := 0
		for i := range frontier {
			if x.gaps.Less(frontier[i], frontier[least]) {
				least = i
			}
		}
		next := frontier[least]
		if !(GapStart{x.gaps[next].gapSequence, true}).Doubts(sequence) {
			break
		}
		found, frontier = append(found, x.gaps[next]), slices.Delete(frontier, least, least+1)
		for child := 2*next + 1; child <= 2*next+2 && child < len(x.gaps); child++ {
			frontier = append(frontier, child)
		}
	}
	return found
}

func (h gapHeap) start() GapStart {
	if len(h) == 0 {
		return GapStart{sequence: endOfTime}
	}
	return GapStart{h[0].gapSequence, true}
}

// SetGap records whether the node may have made writes that no ledger lists, from that sequence on.
func (x *Index) SetGap(node *Node, hasGap bool, from uint64) {
	h := &x.gaps
	if node.gapPosition > 0 && (!hasGap || node.gapSequence != from) {
		heap.Remove(h, node.gapPosition-1)
	}
	if hasGap && node.gapPosition == 0 {
		node.gapSequence = from
		heap.Push(h, node)
	}
}

func (h gapHeap) Len() int { return len(h) }

func (h gapHeap) Less(i, j int) bool {
	if h[i].gapSequence != h[j].gapSequence {
		return h[i].gapSequence < h[j].gapSequence
	}
	return h[i].ID < h[j].ID
}

func (h gapHeap) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].gapPosition, h[j].gapPosition = i+1, j+1
}

func (h *gapHeap) Push(x any) {
	node := x.(*Node)
	*h = append(*h, node)
	node.gapPosition = len(*h)
}

func (h *gapHeap) Pop() any {
	last := len(*h) - 1
	node := (*h)[last]
	*h = (*h)[:last]
	node.gapPosition = 0
	return node
}
