package evidence

import (
	"math/rand/v2"
	"strconv"
	"testing"
)

// Edges arrive in any order, with questions in between, so trees are hung below others after they were measured.
func TestCommonStateAgreesWithWalkingUp(t *testing.T) {
	for seed := range uint64(40) {
		rng := rand.New(rand.NewPCG(seed, 0))
		const states = 60
		var store Store
		parents := map[string]string{}
		for _, child := range rng.Perm(states) {
			hash, parent := strconv.Itoa(child), ""
			if child > 0 && rng.IntN(30) > 0 {
				parent = strconv.Itoa(max(0, child-1-rng.IntN(3)))
			}
			if _, refusal := store.checkpoints.add(hash, parent); refusal != nil {
				t.Fatal(refusal)
			}
			parents[hash] = parent

			for range 10 {
				a, b := strconv.Itoa(rng.IntN(states)), strconv.Itoa(rng.IntN(states))
				above := map[string]bool{"": true}
				for s := a; s != ""; s = parents[s] {
					above[s] = true
				}
				want := b
				for !above[want] {
					want = parents[want]
				}
				if got := store.CommonState(a, b); got != want {
					t.Fatalf("seed %d: %s and %s meet at %q, want %q", seed, a, b, got, want)
				}
			}
		}
	}
}
