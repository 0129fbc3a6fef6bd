package arbiter_test

import (
	"fmt"
	"testing"

	"google.golang.org/protobuf/proto"

	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

func TestPlansGetTheirTermsInCallsAndStreams(t *testing.T) {
	for _, c := range []struct {
		floor, policy, plan string
		seats, budget       uint32
	}{
		{``, ``, ``, 3, 12},
		{``, ``, `launched:5`, 3, 20},
		{``, ``, `launched:9`, 3, 32},
		{``, ``, `max_faults:0`, 1, 12},
		{``, ``, `max_branches:50`, 3, 50},
		{``, ``, `max_branches:0`, 3, 0},
		{``, `max_branches:7`, ``, 3, 7},
		{``, `quorum{lead:4}`, ``, 4, 16},
		{``, ``, `quorum{seats:5 of:8}`, 5, 20},
		{``, `quorum{lead:4}`, `draft:true`, 3, 12},
		{`max_faults:5`, ``, ``, 11, 32},
		{`max_faults:1`, ``, `draft:true max_faults:0`, 3, 12},
		{`max_faults:2`, ``, `given{}`, 5, 20},
	} {
		rules, text := withFloor(t, c.floor), fmt.Sprintf(`policy{%s} plans{id:"first"} plans{id:"q" %s}`, c.policy, c.plan)
		want := &pb.Terms{NodeId: "q", FewestSeats: c.seats, MaxBranches: c.budget}
		call, err := rules.NewSession().Call(t.Context(), parse[pb.ArbitrateRequest](t, text))
		if err != nil || call.Decision != nil || len(call.Terms) != 2 || !proto.Equal(call.Terms[1], want) {
			t.Errorf("%+v: a call got %v, %v", c, call, err)
		}
		stream, err := rules.NewSession().Answer(t.Context(), parse[pb.ArbitrateStreamRequest](t, text))
		if err != nil || len(stream.Terms) != 2 || !proto.Equal(stream.Terms[1], want) {
			t.Errorf("%+v: a stream got %v, %v", c, stream, err)
		}
	}
}

func TestPlansAndReportsAreCheckedAndAreNotEvidence(t *testing.T) {
	for text, want := range map[string][2]string{
		``:                              {"merge_node", "is empty"},
		`plans{id:"q"} nodes{id:"q"}`:   {"merge_node", "is empty"},
		`merge_node:"q" plans{id:"q"}`:  {"merge_node", "no node has the id"},
		`plans{}`:                       {"plans[0].id", "is empty"},
		`reports{}`:                     {"reports[0].node_id", "is empty"},
		`reports{node_id:"q" losses{}}`: {"reports[0].losses[0].kind", "names no kind"},
	} {
		_, err := defaultArbiter(t).NewSession().Call(t.Context(), parse[pb.ArbitrateRequest](t, text))
		wantRefusal(t, err, want[0], want[1])
	}
	got, err := defaultArbiter(t).NewSession().Call(t.Context(), parse[pb.ArbitrateRequest](t, `reports{node_id:"q" verdict:VERDICT_COMMIT}`))
	if err != nil || proto.Size(got) != 0 {
		t.Errorf("a report alone got %v, %v", got, err)
	}
}
