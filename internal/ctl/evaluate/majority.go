package evaluate

import (
	"cmp"

	"github.com/merge-arbiter/arbiterd/internal/match"
	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

// majority returns the ids behind the value that more than half of the merge node's attempts hold, or nil.
// It is the vote that an orchestrator takes unaided: it looks at no other evidence.
func majority(req *pb.ArbitrateRequest) []string {
	var node *pb.Node
	for _, candidate := range req.GetNodes() {
		if candidate.GetId() == req.GetMergeNode() {
			node = candidate
		}
	}
	rule := cmp.Or(node.GetValueMatch(), req.GetPolicy().GetValueMatch())
	attempts := int(node.GetLaunched())
	seen, holders, discarded := map[string]bool{}, map[string][]string{}, 0
	for _, branch := range req.GetBranches() {
		if branch.GetNodeId() != req.GetMergeNode() || seen[branch.GetId()] {
			continue
		}
		seen[branch.GetId()] = true
		if branch.GetStatus() == pb.BranchStatus_BRANCH_STATUS_DISCARDED {
			discarded++
		} else if value := match.Of(branch.GetValue(), rule); voted(branch) && value.Flaw == match.NoFlaw {
			holders[value.Key] = append(holders[value.Key], branch.GetId())
		}
	}
	attempts = max(attempts, len(seen)) - discarded
	for _, ids := range holders {
		if 2*len(ids) > attempts {
			return ids
		}
	}
	return nil
}

func voted(branch *pb.Branch) bool {
	return cmp.Or(branch.GetStatus(), pb.BranchStatus_BRANCH_STATUS_VOTED) == pb.BranchStatus_BRANCH_STATUS_VOTED
}
