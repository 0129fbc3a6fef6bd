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
