package render

import (
	"strings"
	"testing"

	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

func TestRemediesReadAsOrders(t *testing.T) {
	for want, remedy := range map[string]*pb.Remedy{
		"Wait for 2 pending branches of n.":        {Action: pb.Action_ACTION_AWAIT, Branches: 2},
		"Run 1 new branch of n.":                   {Action: pb.Action_ACTION_ADD_REPLICAS, Branches: 1},
		"Compute n again from its settled inputs.": {Action: pb.Action_ACTION_RERUN},
		"Restore k, then discard a, b, then run 2 new branches of n from state s.": {
			Action: pb.Action_ACTION_RERUN, Branches: 2, RestoreKeys: []string{"k"}, Discard: []string{"a", "b"}, FromState: "s"},
		"Run 2 new branches of n. Give each a lane of its own, with an unused branch of a, b.": {
			Action: pb.Action_ACTION_ADD_REPLICAS, Branches: 2, FreshInputs: []string{"a", "b"}},
		"Action(99) at n.": {Action: 99},
	} {
		remedy.NodeId = "n"
		if got := Remedy(remedy); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestADecisionGivesVerdictReasonsAndNextStep(t *testing.T) {
	decision := &pb.Decision{
		NodeId: "n", Verdict: pb.Verdict_VERDICT_PROVISIONAL, Candidate: "x",
		Count: &pb.Count{Replicas: 4, Pending: 1, Quorum: 3, Support: 2, Tally: []*pb.Tally{
			{Support: 2, BranchIds: []string{"a", "b"}}, {Support: 1, BranchIds: []string{"c"}}}},
		Path: &pb.Path{WeakestNode: "m", Replicas: 1, Required: 3, Pending: true},
		Findings: []*pb.Finding{
			{Code: pb.FindingCode_FINDING_CODE_EXCESS_MARGIN, NodeId: "n", Effect: pb.Effect_EFFECT_NOTE, Message: "Wide."},
			{Code: pb.FindingCode_FINDING_CODE_TIE, NodeId: "m", Effect: pb.Effect_EFFECT_PROVISIONAL, Message: strings.Repeat("Tied again. ", 7) + "End."},
		},
		Remedies: []*pb.Remedy{{Action: pb.Action_ACTION_ADD_REPLICAS, NodeId: "m", Branches: 2}, {Action: pb.Action_ACTION_AWAIT, NodeId: "n", Branches: 1}},
	}
	const want = `n: PROVISIONAL, candidate "x"
  Vote    2 of 4 seats, quorum 3, 1 pending: 2 for "x", 1 for "y".
  Path    The weakest step is m, with 1 replica; it needs 3.
  Path    A branch is still pending, and could change this verdict.
  Why     TIE at m: Tied again. Tied again. Tied again. Tied again. Tied again. Tied again. Tied
            again. End.
  Note    EXCESS_MARGIN at n: Wide.
  Next    Run 2 new branches of m.
  Later   Wait for 1 pending branch of n.
`
	if got := Decision(decision, &pb.ArbitrateRequest{Branches: []*pb.Branch{{Id: "a", Value: "x"}, {Id: "c", Value: "y"}}}); got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
}

func TestALeadThatAFloorRaisedIsNotQuotedFromTheRequest(t *testing.T) {
	decision := &pb.Decision{NodeId: "n", Count: &pb.Count{Replicas: 3, Quorum: 2, Support: 2}, Raised: []string{"max_faults", "quorum"}}
	got := Decision(decision, &pb.ArbitrateRequest{Policy: &pb.Policy{Quorum: &pb.Quorum{Lead: 1}}})
	if !strings.Contains(got, "Raised  The workflow's floor raised max_faults, quorum.") || strings.Contains(got, "lead by") {
		t.Errorf("got\n%s", got)
	}
}

func TestAnExplanationGroupsBranchesByLane(t *testing.T) {
	got := Decision(&pb.Decision{Explanation: &pb.Explanation{Nodes: []*pb.NodeReport{{Branches: []*pb.BranchReport{
		{BranchId: "a", Lane: 2}, {BranchId: "b", Lane: 1}, {BranchId: "c", Lane: 2}, {BranchId: "discarded"},
	}}}}}, nil)
	if !strings.Contains(got, "lanes: [b], [a, c].") {
		t.Errorf("got\n%s", got)
	}
}
