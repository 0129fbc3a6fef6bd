package evidence

// slab hands out parts of larger allocations. Evidence is never removed from a store,
// so its parts all die together and may as well be born together.
type slab[T any] struct {
	block []T
	used  int
}

// expect makes room for n more elements in one allocation.
func (s *slab[T]) expect(n int) {
	if n > len(s.block)-s.used {
		s.block, s.used = make([]T, n), 0
	}
}

// take returns an empty slice with room for exactly n elements.
func (s *slab[T]) take(n int) []T {
	const largestSpare = 64
	if n > len(s.block)-s.used {
		s.expect(max(n, min(2*len(s.block), largestSpare)))
	}
	s.used += n
	return s.block[s.used-n : s.used-n : s.used]
}

func (s *slab[T]) one() *T { return &s.take(1)[:1][0] }

// recycled returns the slab emptied. Nothing that it handed out may be used again.
func (s *slab[T]) recycled() slab[T] {
	clear(s.block[:s.used])
	return slab[T]{block: s.block}
}

// Emptied returns the list with no elements, and with nothing left in its spare room for the collector to keep.
func Emptied[T any](list []T) []T {
	clear(list[:cap(list)])
	return list[:0]
}
