package ledger

import (
	"cmp"
	"math"
	"slices"
	"sort"
)

// endOfTime is the end of an interval that nothing has closed.
const endOfTime = math.MaxUint64

// timeline is a list of events in order of sequence. Additions are not in order until settle.
type timeline[T any] struct {
	events  []event[T]
	ordered int // how many of the first events are in order
}

type event[T any] struct {
	sequence uint64
	what     T
}

func (t *timeline[T]) add(sequence uint64, what T) {
	if n := len(t.events); t.ordered == n && (n == 0 || t.events[n-1].sequence <= sequence) {
		t.ordered++
	}
	t.events = append(t.events, event[T]{sequence, what})
}

// settle merges from the back, so an event that is a little late moves only a few others.
func (t *timeline[T]) settle() {
	if t.ordered == len(t.events) {
		return
	}
	late := slices.Clone(t.events[t.ordered:])
	slices.SortFunc(late, func(a, b event[T]) int { return cmp.Compare(a.sequence, b.sequence) })
	for old, free := t.ordered-1, len(t.events)-1; len(late) > 0; free-- {
		if last := len(late) - 1; old < 0 || t.events[old].sequence <= late[last].sequence {
			t.events[free], late = late[last], late[:last]
		} else {
			t.events[free] = t.events[old]
			old--
		}
	}
	t.ordered = len(t.events)
}

// inOrder returns the part that can be searched before settle.
func (t *timeline[T]) inOrder() timeline[T] { return timeline[T]{t.events[:t.ordered], t.ordered} }

// countBefore returns the number of events strictly before the sequence.
func (t *timeline[T]) countBefore(sequence uint64) int {
	return sort.Search(len(t.events), func(i int) bool { return t.events[i].sequence >= sequence })
}

func (t *timeline[T]) countThrough(sequence uint64) int {
	if sequence == endOfTime {
		return len(t.events)
	}
	return t.countBefore(sequence + 1)
}

// between returns the events from one sequence through another.
func (t *timeline[T]) between(from, through uint64) []event[T] {
	return t.events[t.countBefore(from):t.countThrough(through)]
}

// lastBefore returns the latest sequence strictly before this one, or zero.
func (t *timeline[T]) lastBefore(sequence uint64) uint64 {
	if i := t.countBefore(sequence); i > 0 {
		return t.events[i-1].sequence
	}
	return 0
}

// firstAfter returns the earliest sequence strictly after this one, or endOfTime.
func (t *timeline[T]) firstAfter(sequence uint64) uint64 {
	if i := t.countThrough(sequence); i < len(t.events) {
		return t.events[i].sequence
	}
	return endOfTime
}

// span is a closed interval of sequences. The zero value is empty.
type span struct {
	from, through uint64
	open          bool
}

func (s *span) widen(from, through uint64) {
	if s.open {
		from, through = min(from, s.from), max(through, s.through)
	}
	*s = span{from, through, true}
}
