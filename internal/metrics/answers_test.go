package metrics_test

import (
	"testing"

	"github.com/merge-arbiter/arbiterd/internal/metrics"
	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

func TestOneVoteIsCountedOnce(t *testing.T) {
	fresh, repeats, overturns := metrics.Answer{Voted: true}, metrics.Answer{Voted: true, Repeats: true}, metrics.Answer{Voted: true, Overturns: true}
	reexpand := func(action pb.Action, discard ...string) *pb.Decision {
		return &pb.Decision{NodeId: "q", Verdict: pb.Verdict_VERDICT_REEXPAND, Remedies: []*pb.Remedy{{Action: action, NodeId: "q", Discard: discard}}}
	}
	commit := func(node, value string, endorsers ...string) *pb.Decision {
		return &pb.Decision{NodeId: node, Verdict: pb.Verdict_VERDICT_COMMIT, Value: value, Endorsers: endorsers}
	}
	contaminated := commit("q", "no")
	contaminated.Contamination = []pb.Contamination{pb.Contamination_CONTAMINATION_CORRELATED}
	abridged := &pb.Decision{NodeId: "r", Verdict: pb.Verdict_VERDICT_REEXPAND, Abridged: true}
	whole := reexpand(pb.Action_ACTION_RERUN, "x")
	whole.NodeId = "r"
	var stream metrics.Stream
	stream.Take(&pb.ArbitrateStreamRequest{})
	for _, step := range []struct {
		what     string
		decision *pb.Decision
		want     metrics.Answer
	}{
		{"the first answer", reexpand(pb.Action_ACTION_AWAIT), fresh},
		{"the wait ends in a void vote", reexpand(pb.Action_ACTION_RERUN, "b", "c"), fresh},
		{"a straggler joins it", reexpand(pb.Action_ACTION_RERUN, "a", "b", "c"), repeats},
		{"the rerun is void too", reexpand(pb.Action_ACTION_RERUN, "d", "e", "f"), fresh},
		{"an early commit", commit("q", "yes", "g", "h"), fresh},
		{"another node", commit("r", "yes"), fresh},
		{"a straggler agrees", commit("q", "yes", "g", "h", "i"), repeats},
		{"another value", commit("q", "no"), overturns},
		{"contamination comes to light", contaminated, fresh},
		{"an abridged refusal", abridged, overturns},
		{"the same, asked for whole", whole, repeats},
	} {
		if got := stream.Answer(step.decision); got != step.want {
			t.Errorf("%s: got %+v", step.what, got)
		}
	}
}
