package exhaustive

import (
	"fmt"
	"slices"
	"testing"

	"google.golang.org/protobuf/proto"

	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

// An orchestrator votes by itself, sends each outcome as a summary, and follows the remedies. Every way that its
// new branches can agree or not is tried. It never states its earlier branches, so the stream has to add them up.
func TestASummarysBudgetAddsUp(t *testing.T) {
	rules := defaultRules(t)
	streams, exhausted := 0, 0
	for _, quorum := range []*pb.Quorum{nil, {Lead: 2}, {Seats: 1, Of: 1}} {
		for budget := uint32(3); budget <= 12; budget++ {
			var explore func(summaries []*pb.Summary, spent uint32)
			explore = func(summaries []*pb.Summary, spent uint32) {
				session := rules.NewSession()
				var decision *pb.Decision
				for _, summary := range summaries {
					node := &pb.Node{Id: "s", Quorum: quorum, MaxBranches: proto.Uint32(budget), Outcome: &pb.Node_Summary{Summary: summary}}
					decisions, err := session.Apply(t.Context(), &pb.ArbitrateStreamRequest{Nodes: []*pb.Node{node}, Decide: []string{"s"}})
					if err != nil {
						t.Fatal(err)
					}
					decision = decisions[0]
				}
				if streams++; decision.Verdict == pb.Verdict_VERDICT_ESCALATE {
					exhausted++
				}
				if decision.Verdict != pb.Verdict_VERDICT_REEXPAND {
					return
				}
				remedy, kept := decision.Remedies[0], summaries[len(summaries)-1]
				if spent += remedy.Branches; spent > budget {
					t.Fatalf("%v takes the node to %d branches, past its budget of %d: %v", remedy, spent, budget, summaries)
				}
				if remedy.Action == pb.Action_ACTION_RERUN {
					kept = &pb.Summary{Value: fmt.Sprint("vote ", len(summaries))}
				}
				for agreeing := range remedy.Branches + 1 {
					next := &pb.Summary{Value: kept.Value, Replicas: kept.Replicas + remedy.Branches, Support: kept.Support + agreeing}
					explore(append(slices.Clip(summaries), next), spent)
				}
			}
			for support := range uint32(3) {
				explore([]*pb.Summary{{Value: "vote 0", Replicas: 3, Support: support + 1}}, 3)
			}
		}
	}
	t.Logf("%d streams, %d out of budget", streams, exhausted)
	if exhausted == 0 {
		t.Error("no stream met its budget")
	}
}
