package arbiter_test

import (
	"math/rand/v2"
	"testing"

	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
	"github.com/merge-arbiter/arbiterd/test/casetest"
)

func TestCases(t *testing.T) {
	for _, c := range casetest.Load(t) {
		t.Run(c.Name, func(t *testing.T) {
			for _, req := range []*pb.ArbitrateRequest{c.Request, casetest.Shuffled(c.Request, rand.New(rand.NewPCG(1, 2)))} {
				c.Check(t, decide(t, req))
				c.Check(t, streamed(t, req))
			}
		})
	}
}
