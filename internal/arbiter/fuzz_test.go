package arbiter_test

import (
	"context"
	"errors"
	"math/rand/v2"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/merge-arbiter/arbiterd/internal/evidence"
	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
	"github.com/merge-arbiter/arbiterd/test/casetest"
)

// FuzzRequest holds any bytes to this: a clear refusal, or one decision whatever the order and the way of sending.
func FuzzRequest(f *testing.F) {
	for i, c := range casetest.Load(f) {
		if i%8 == 0 {
			encoded, err := proto.Marshal(c.Request)
			if err != nil {
				f.Fatal(err)
			}
			f.Add(encoded)
		}
	}
	f.Fuzz(func(t *testing.T, encoded []byte) {
		req := &pb.ArbitrateRequest{}
		if proto.Unmarshal(encoded, req) != nil {
			return
		}
		decision, err := defaultArbiter(t).Arbitrate(context.Background(), req)
		if err != nil {
			if fault, ok := errors.AsType[*evidence.Error](err); !ok || fault.Cause == "" {
				t.Fatalf("refused without a cause: %v", err)
			}
			return
		}
		if _, err := proto.Marshal(decision); err != nil {
			t.Fatalf("the decision cannot be sent: %v", err)
		}
		if committed := decision.Verdict == pb.Verdict_VERDICT_COMMIT; committed == (len(decision.Remedies) > 0) || !committed && decision.Value != "" {
			t.Fatalf("want a value or a remedy: %v", decision)
		}
		if again := streamed(t, casetest.Shuffled(req, rand.New(rand.NewPCG(1, 2)))); !proto.Equal(again, decision) {
			t.Fatalf("as a call %v\nas a shuffled stream %v", decision, again)
		}
	})
}
