package arbiter_test

import (
	"testing"

	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

func TestACheckerThatReplaysASampleDoesNotCount(t *testing.T) {
	req := parse[pb.ArbitrateRequest](t, `merge_node: "n" nodes {id: "n"} nodes {id: "check" cross_check_of: "n" max_faults: 0}`)
	req.Branches = []*pb.Branch{cleanBranch("n", "own", "v"), cleanBranch("check", "other", "v")}
	if got := decide(t, req); got.Verdict != pb.Verdict_VERDICT_COMMIT {
		t.Errorf("a fresh checker must lift the vote: %v", got)
	}
	req.Branches[1].SampleId = "own"
	if got := decide(t, req); got.Verdict != pb.Verdict_VERDICT_PROVISIONAL || findingOf(got, pb.FindingCode_FINDING_CODE_CROSS_CHECK_UNSETTLED) == nil {
		t.Errorf("a replay must not: %v", got)
	}
}

func TestNamingNoInputTakesTheOnlyValueThoughItWasRejected(t *testing.T) {
	req := parse[pb.ArbitrateRequest](t, `merge_node: "n" nodes {id: "up"} nodes {id: "n" depends_on: "up"} policy {max_faults: 0}`)
	req.Branches = []*pb.Branch{cleanBranch("up", "partial", "x"), cleanBranch("n", "silent", "v")}
	req.Branches[0].Status = pb.BranchStatus_BRANCH_STATUS_FAILED
	if got := decide(t, req); got.Verdict != pb.Verdict_VERDICT_REEXPAND || findingOf(got, pb.FindingCode_FINDING_CODE_REJECTED_INPUT) == nil {
		t.Errorf("the branch must be poisoned: %v", got)
	}
}

func TestAGivenNodeThatWasToldToRunAgainCanBeReplacedOnce(t *testing.T) {
	given := func(value, input string) string {
		return `decide:"g" nodes{id:"g" depends_on:"root" given{value:"` + value + `" inputs{node_id:"root" value:"` + input + `"}}}`
	}
	// The root has one value, so it is not ambiguous. Its only branch failed, so that value is rejected.
	session := defaultArbiter(t).NewSession()
	first := `policy{max_faults:0} nodes{id:"root" isolation:ISOLATION_SEALED} branches{id:"1" node_id:"root" value:"v" status:BRANCH_STATUS_FAILED}`
	if got := apply(t, session, parse[pb.ArbitrateStreamRequest](t, first+given("old", "v")))[0]; got.Remedies[1].Action != pb.Action_ACTION_RERUN {
		t.Fatalf("got %v", got)
	}
	// This message takes the reason away, as the value that was consumed now stands.
	repair := `discard:"1" branches{id:"2" node_id:"root" value:"v" sample_id:"s"}`
	if got := apply(t, session, parse[pb.ArbitrateStreamRequest](t, repair+given("new", "v")))[0]; got.Value != "new" {
		t.Fatalf("got %v", got)
	}
	_, err := session.Apply(t.Context(), parse[pb.ArbitrateStreamRequest](t, given("newer", "v")))
	wantRefusal(t, err, "nodes[0].given", "may be replaced only if")
}
