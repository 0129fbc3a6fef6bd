package metrics_test

import (
	"testing"

	"github.com/merge-arbiter/arbiterd/internal/metrics"
	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

func TestOneVoteIsCountedOnce(t *testing.T) {
	reexpand := func(action pb.Action, discard ...string) *pb.Decision {
		return &pb.Decision{NodeId: "q", Verdict: pb.Verdict_VERDICT_REEXPAND, Remedies: []*pb.Remedy{{Action: action, NodeId: "q", Discard: discard}}}
	}
	commit := func(node, value string, endorsers ...string) *pb.Decision {
		return &pb.Decision{NodeId: node, Verdict: pb.Verdict_VERDICT_COMMIT, Value: value, Endorsers: endorsers}
	}
	contaminated := commit("q", "no")
	contaminated.Contamination = []pb.Contamination{pb.Contamination_CONTAMINATION_CORRELATED}
	answers := metrics.Answers{}
	for _, step := range []struct {
		what     string
		decision *pb.Decision
		repeats  bool
	}{
		{"the first answer", reexpand(pb.Action_ACTION_AWAIT), false},
		{"the wait ends in a void vote", reexpand(pb.Action_ACTION_RERUN, "b", "c"), false},
		{"a straggler joins it", reexpand(pb.Action_ACTION_RERUN, "a", "b", "c"), true},
		{"the rerun is void too", reexpand(pb.Action_ACTION_RERUN, "d", "e", "f"), false},
		{"an early commit", commit("q", "yes", "g", "h"), false},
		{"another node", commit("r", "yes"), false},
		{"a straggler agrees", commit("q", "yes", "g", "h", "i"), true},
		{"another value", commit("q", "no"), false},
		{"contamination comes to light", contaminated, false},
	} {
		if got := answers.Repeats(step.decision); got != step.repeats {
			t.Errorf("%s: repeats = %v", step.what, got)
		}
	}
}
