package decider

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strconv"

	"github.com/merge-arbiter/arbiterd/internal/arbiter"
	"github.com/merge-arbiter/arbiterd/internal/evidence"
	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

// Stream sends the nodes, then the branches one by one, then asks for the merge node.
// It answers and refuses as Call does, and a refusal names the request's own field.
func Stream(ctx context.Context, d Decider, req *pb.ArbitrateRequest) (*pb.Decision, error) {
	if err := check(req); err != nil {
		return nil, err
	}
	messages, origins := split(req)
	decisions, answered, err := d.stream(ctx, messages)
	if refusal, ok := errors.AsType[*evidence.Error](err); ok && answered < len(messages) {
		return nil, inRequestTerms(refusal, origins[answered])
	} else if err != nil {
		return nil, err
	}
	for _, decision := range decisions {
		if decision.GetNodeId() == req.GetMergeNode() {
			return decision, nil
		}
	}
	return nil, errors.New("the stream ended with no decision for the merge node")
}

// split returns the messages and, for each, its branches' indexes in the request. Branches with
// one id share a message: sent apart, the second could pass for an amendment of the first.
// The drafts' branches go with the nodes, because an input cannot name a branch that is yet to come.
func split(req *pb.ArbitrateRequest) (messages []*pb.ArbitrateStreamRequest, origins [][]int) {
	first := arbiter.AsMessage(req)
	ask := &pb.ArbitrateStreamRequest{Decide: first.Decide, Explain: first.Explain}
	first.Branches, first.Decide, first.Explain = nil, nil, false
	messages, origins = []*pb.ArbitrateStreamRequest{first}, [][]int{nil}
	drafts, messageOf := map[string]bool{}, map[string]int{}
	for _, node := range req.GetNodes() {
		drafts[node.GetId()] = node.GetDraft()
	}
	for _, branch := range req.GetBranches() {
		if drafts[branch.GetNodeId()] {
			messageOf[branch.GetId()] = 0
		}
	}
	for i, branch := range req.GetBranches() {
		at, seen := messageOf[branch.GetId()]
		if !seen {
			at = len(messages)
			messageOf[branch.GetId()] = at
			messages, origins = append(messages, &pb.ArbitrateStreamRequest{}), append(origins, nil)
		}
		messages[at].Branches, origins[at] = append(messages[at].Branches, branch), append(origins[at], i)
	}
	return append(messages, ask), append(origins, nil)
}

var branchPath = regexp.MustCompile(`^branches\[(\d+)\](.*)$`)

func inRequestTerms(refusal *evidence.Error, origin []int) *evidence.Error {
	mapped := *refusal
	if refusal.Field == "decide[0]" {
		mapped.Field = "merge_node"
	} else if parts := branchPath.FindStringSubmatch(refusal.Field); parts != nil {
		if index, err := strconv.Atoi(parts[1]); err == nil && index < len(origin) {
			mapped.Field = fmt.Sprintf("branches[%d]%s", origin[index], parts[2])
		}
	}
	return &mapped
}
