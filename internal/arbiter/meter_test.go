package arbiter_test

import (
	"errors"
	"testing"

	"github.com/merge-arbiter/arbiterd/internal/arbiter"
	"github.com/merge-arbiter/arbiterd/test/shapes"
)

func TestTheMetersErrorStopsTheWorkWhereverItComes(t *testing.T) {
	full := errors.New("full")
	for _, shape := range shapes.All {
		// It fails once, so an error that the work passed over would end in a decision.
		apply := func(failAt int) (reports int, err error) {
			_, err = defaultArbiter(t).NewSession().Apply(arbiter.WithMeter(t.Context(), func(int) error {
				if reports++; reports == failAt {
					return full
				}
				return nil
			}), shape.Build(shape.Size/100))
			return reports, err
		}
		all, err := apply(0)
		if all == 0 || err != nil {
			t.Fatalf("%s: %d reports, %v", shape.Name, all, err)
		}
		for failAt := all; failAt > 0; failAt = failAt * 3 / 4 {
			if reports, err := apply(failAt); reports != failAt || !errors.Is(err, full) {
				t.Errorf("%s: failing at report %d of %d gave %v after %d", shape.Name, failAt, all, err, reports)
			}
		}
	}
}
