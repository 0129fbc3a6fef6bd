package counts

import (
	"testing"

	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

func TestOneVoteIsCountedOnce(t *testing.T) {
	type outcome struct{ repeats, overturns bool }
	fresh, repeats, overturns := outcome{}, outcome{repeats: true}, outcome{overturns: true}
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
	last := map[string]*answer{"q": {}, "r": {}}
	for _, step := range []struct {
		what     string
		decision *pb.Decision
		want     outcome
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
		var got outcome
		if got.repeats, got.overturns = last[step.decision.NodeId].advance(step.decision); got != step.want {
			t.Errorf("%s: got %+v", step.what, got)
		}
	}
}
