// Package slab allocates together the many small parts of a request that also die together.
package slab

// Slab hands out parts of larger allocations. The zero value is ready.
type Slab[T any] struct {
	block  []T
	used   int
	handed int // from this block and those before it
}

// Expect makes room for n more elements in one allocation.
func (s *Slab[T]) Expect(n int) {
	if n > len(s.block)-s.used {
		s.block, s.used = make([]T, n), 0
	}
}

// Take returns n zero elements, with no room beyond them.
func (s *Slab[T]) Take(n int) []T {
	const mostSpare = 64
	if n > len(s.block)-s.used {
		s.Expect(max(n, min(s.handed, mostSpare)))
	}
	s.used += n
	s.handed += n
	return s.block[s.used-n : s.used : s.used]
}

// Room returns an empty list with room for n elements.
func (s *Slab[T]) Room(n int) []T { return s.Take(n)[:0] }

// One returns a zero element.
func (s *Slab[T]) One() *T { return &s.Take(1)[0] }

// Recycled returns an empty slab with room for as much again. Nothing that was handed out may be used afterwards.
func (s *Slab[T]) Recycled() Slab[T] {
	if s.handed > len(s.block) {
		return Slab[T]{block: make([]T, s.handed)}
	}
	clear(s.block[:s.used])
	return Slab[T]{block: s.block}
}

// Emptied returns the list with no elements, and with nothing left in its room for the collector to keep.
func Emptied[T any](list []T) []T {
	clear(list[:cap(list)])
	return list[:0]
}
