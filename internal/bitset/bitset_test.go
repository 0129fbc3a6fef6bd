package bitset

import (
	"maps"
	"math/rand/v2"
	"testing"
)

func TestSetsAgreeWithMapsAndNeverChange(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	number := func() int { return rng.IntN(4)*chunkBits + rng.IntN(8)*67 }
	var b Builder
	sets, twins := []*Set{nil}, []map[int]bool{{}}
	for range 400 {
		i, j := rng.IntN(len(sets)), rng.IntN(len(sets))
		twin := maps.Clone(twins[i])
		if rng.IntN(2) == 0 {
			x, y := number(), number()
			sets, twin[x], twin[y] = append(sets, b.With(sets[i], []int{x, y})), true, true
		} else {
			sets = append(sets, b.Union(sets[i], sets[j]))
			maps.Copy(twin, twins[j])
		}
		twins = append(twins, twin)
	}
	for i, set := range sets {
		for range 100 {
			if n := number(); set.Has(n) != twins[i][n] {
				t.Fatalf("set %d has %d: %v", i, n, set.Has(n))
			}
		}
		for j := range i {
			if set.Equal(sets[j]) != maps.Equal(twins[i], twins[j]) {
				t.Fatalf("sets %d and %d are equal: %v", i, j, set.Equal(sets[j]))
			}
		}
	}
}

func TestJoiningTheSameSetsAgainTakesNoMemory(t *testing.T) {
	var b Builder
	x, y := b.With(nil, []int{1}), b.With(nil, []int{2})
	b.Union(x, y)
	before := b.Bytes
	if b.Union(x, y); b.Bytes != before || before != 3*chunkBytes {
		t.Errorf("%d bytes, then %d", before, b.Bytes)
	}
}
