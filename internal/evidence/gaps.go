package evidence

import "container/heap"

// gapHeap holds the nodes that may have made writes that no ledger lists, earliest first.
type gapHeap []*Node

// Floor is the point on the run's clock from which unlisted writes may have happened.
type Floor struct {
	sequence uint64
	exists   bool
}

// Doubts reports whether an unlisted write could have come before a read with this sequence.
func (f Floor) Doubts(sequence uint64) bool {
	return f.exists && (sequence == 0 || f.sequence <= sequence)
}

// GapFloor returns the earliest first_sequence among the nodes with a gap in their ledgers.
func (s *Store) GapFloor() Floor { return s.gaps.floor() }

// Gaps returns up to limit of the nodes whose gaps cast doubt on a read with this sequence, earliest first.
func (s *Store) Gaps(sequence uint64, limit int) []*Node {
	var found []*Node
	for len(found) < limit && s.gaps.floor().Doubts(sequence) {
		found = append(found, heap.Pop(&s.gaps).(*Node))
	}
	for _, node := range found {
		heap.Push(&s.gaps, node)
	}
	return found
}

func (h gapHeap) floor() Floor {
	if len(h) == 0 {
		return Floor{sequence: endOfTime}
	}
	return Floor{h[0].gapSequence, true}
}

func (h *gapHeap) update(node *Node) {
	hasGap := !node.Isolated() && (node.Pending() > 0 || node.ledgerless > 0)
	if node.gapPosition > 0 && (!hasGap || node.gapSequence != node.Msg.FirstSequence) {
		heap.Remove(h, node.gapPosition-1)
	}
	if hasGap && node.gapPosition == 0 {
		// The heap orders by a copy, because a message can change several nodes before any is moved.
		node.gapSequence = node.Msg.FirstSequence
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
