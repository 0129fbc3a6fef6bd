package search

import (
	"cmp"
	"maps"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/merge-arbiter/arbiterd/internal/arbiter"
	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

// evidence is what a call sent, or what a stream has sent so far.
type evidence struct {
	workflow, runID string
	messages        []*pb.ArbitrateStreamRequest
	// partial is true if a message is missing.
	partial bool

	nodes     map[string]*pb.Node
	branches  map[string]*pb.Branch
	branchIDs map[string][]string // by node
	commits   map[string]commit   // those that stand, by node
}

type commit struct{ id, value string }

func newEvidence() *evidence {
	return &evidence{nodes: map[string]*pb.Node{}, branches: map[string]*pb.Branch{}, branchIDs: map[string][]string{}, commits: map[string]commit{}}
}

func evidenceOfCall(req *pb.ArbitrateRequest) *evidence {
	e := newEvidence()
	e.add(arbiter.AsMessage(req))
	return e
}

func (e *evidence) add(message *pb.ArbitrateStreamRequest) {
	e.workflow, e.runID = cmp.Or(e.workflow, message.GetWorkflow()), cmp.Or(e.runID, message.GetRunId())
	e.messages = append(e.messages, message)
	for _, node := range message.GetNodes() {
		e.nodes[node.GetId()] = node
	}
	for _, branch := range message.GetBranches() {
		earlier := e.branches[branch.GetId()]
		if e.branches[branch.GetId()] = branch; earlier == nil {
			e.branchIDs[branch.GetNodeId()] = append(e.branchIDs[branch.GetNodeId()], branch.GetId())
		} else if earlier.GetStatus() == pb.BranchStatus_BRANCH_STATUS_DISCARDED {
			e.discard(branch.GetId())
		}
	}
	for _, id := range message.GetDiscard() {
		e.discard(id)
	}
}

func (e *evidence) discard(id string) {
	if branch := e.branches[id]; branch != nil {
		e.branches[id] = proto.CloneOf(branch) // The messages stay as they were sent.
		e.branches[id].Status = pb.BranchStatus_BRANCH_STATUS_DISCARDED
	}
}

// answer notes a decision, and returns the id of the COMMIT that it takes back, if any.
func (e *evidence) answer(d *pb.Decision) string {
	before := e.commits[d.GetNodeId()]
	delete(e.commits, d.GetNodeId())
	if d.GetVerdict() != pb.Verdict_VERDICT_COMMIT {
		return before.id
	}
	e.commits[d.GetNodeId()] = commit{d.GetDecisionId(), d.GetValue()}
	if before.value != d.GetValue() {
		return before.id
	}
	return ""
}

func (e *evidence) branchesOf(node string) []*pb.Branch {
	var branches []*pb.Branch
	for _, id := range e.branchIDs[node] {
		branches = append(branches, e.branches[id])
	}
	return branches
}

// request returns the evidence that it takes to put a decision into words, or into a picture if it has an explanation.
func (e *evidence) request(d *pb.Decision, policy *pb.Policy) *pb.ArbitrateRequest {
	req := &pb.ArbitrateRequest{MergeNode: d.GetNodeId(), Policy: policy}
	ids := []string{d.GetNodeId()}
	if d.GetExplanation() != nil {
		ids = slices.Sorted(maps.Keys(e.nodes))
	}
	for _, id := range ids {
		if node := e.nodes[id]; node != nil {
			req.Nodes = append(req.Nodes, node)
		}
		req.Branches = append(req.Branches, e.branchesOf(id)...)
	}
	return req
}
