// Package bitset has immutable sets of small numbers that share whatever they have in common.
// The sets along a path of the task graph differ little, so they do not cost the square of its length.
package bitset

import "slices"

const (
	chunkWords = 64
	chunkBits  = 64 * chunkWords
	chunkBytes = 8 * chunkWords
)

type chunk [chunkWords]uint64

// Set is a set of numbers from zero up. A nil pointer is the empty set.
type Set struct{ chunks []*chunk }

func (s *Set) all() []*chunk {
	if s == nil {
		return nil
	}
	return s.chunks
}

func (s *Set) chunk(i int) *chunk {
	if chunks := s.all(); i < len(chunks) {
		return chunks[i]
	}
	return nil
}

// Has reports whether the number is in the set.
func (s *Set) Has(n int) bool {
	c := s.chunk(n / chunkBits)
	return c != nil && c[n%chunkBits/64]&(1<<(n%64)) != 0
}

// Equal reports whether two sets have the same numbers.
func (s *Set) Equal(other *Set) bool {
	return slices.EqualFunc(s.all(), other.all(), func(a, b *chunk) bool { return a == b || a != nil && b != nil && *a == *b })
}

// Builder makes sets from other sets. It remembers its unions, so that joining the same paths again costs nothing.
// The zero value is ready.
type Builder struct {
	unions map[[2]*chunk]*chunk
	// Bytes is the memory that its sets have taken so far.
	Bytes int
}

// With returns the set with the numbers added.
func (b *Builder) With(s *Set, numbers []int) *Set {
	result := s
	for _, n := range numbers {
		if result.Has(n) {
			continue
		}
		if result == s {
			result = &Set{slices.Clone(s.all())}
		}
		i := n / chunkBits
		result.chunks = append(result.chunks, make([]*chunk, max(0, i+1-len(result.chunks)))...)
		if shared := s.chunk(i); result.chunks[i] == shared {
			if result.chunks[i] = new(chunk); shared != nil {
				*result.chunks[i] = *shared
			}
			b.Bytes += chunkBytes
		}
		result.chunks[i][n%chunkBits/64] |= 1 << (n % 64)
	}
	return result
}

// Union returns the numbers that are in either set.
func (b *Builder) Union(s, other *Set) *Set {
	if s == nil || s == other {
		return other
	}
	if other == nil {
		return s
	}
	chunks := make([]*chunk, max(len(s.chunks), len(other.chunks)))
	for i := range chunks {
		chunks[i] = b.join(s.chunk(i), other.chunk(i))
	}
	return &Set{chunks}
}

func (b *Builder) join(x, y *chunk) *chunk {
	if x == nil || x == y {
		return y
	}
	if y == nil {
		return x
	}
	if joined := b.unions[[2]*chunk{x, y}]; joined != nil {
		return joined
	}
	var words chunk
	for i := range words {
		words[i] = x[i] | y[i]
	}
	if words == *x {
		return x
	}
	if words == *y {
		return y
	}
	if b.unions == nil {
		b.unions = map[[2]*chunk]*chunk{}
	}
	joined := new(words)
	b.unions[[2]*chunk{x, y}] = joined
	b.Bytes += chunkBytes
	return joined
}
