package evidence

// slab hands out parts of larger allocations. Evidence is never removed from a store,
// so its parts all die together and may as well be born together.
type slab[T any] struct{ free []T }

// expect makes room for n more elements in one allocation.
func (s *slab[T]) expect(n int) {
	if n > len(s.free) {
		s.free = make([]T, n)
	}
}

// take returns an empty slice with room for exactly n elements.
func (s *slab[T]) take(n int) []T {
	s.expect(n)
	part := s.free[:0:n]
	s.free = s.free[n:]
	return part
}

func (s *slab[T]) one() *T { return &s.take(1)[:1][0] }
