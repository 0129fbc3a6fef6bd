package arbiter_test

import (
	"cmp"
	"fmt"
	"slices"
	"testing"

	"google.golang.org/protobuf/proto"

	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

func TestRepairable(t *testing.T) {
	repaired := 0
	forSeeds(t, 1500, func(d dice) {
		o := orchestrator{t: t, req: messyRequest(d), clock: 100}
		for round := 0; ; round++ {
			decision := o.decide(o.req.MergeNode)
			if decision.Verdict == pb.Verdict_VERDICT_COMMIT || decision.Verdict == pb.Verdict_VERDICT_ESCALATE {
				if round > 0 && decision.Verdict == pb.Verdict_VERDICT_COMMIT {
					repaired++
				}
				return
			}
			if round == 200 || len(decision.Remedies) == 0 {
				t.Fatalf("no end after %d remedies: %v\n%v", round, decision, o.req)
			}
			for _, remedy := range decision.Remedies {
				if o.decide(remedy.NodeId).Verdict == pb.Verdict_VERDICT_COMMIT {
					t.Fatalf("%v names a settled node", remedy)
				}
			}
			o.follow(decision.Remedies[0])
		}
	})
	if repaired < 400 {
		t.Errorf("only %d requests were repaired", repaired)
	}
}

// orchestrator follows remedies with clean branches that agree with the leader.
type orchestrator struct {
	t     *testing.T
	req   *pb.ArbitrateRequest
	clock uint64
}

func (o *orchestrator) decide(id string) *pb.Decision {
	return decide(o.t, &pb.ArbitrateRequest{MergeNode: id, Nodes: o.req.Nodes, Branches: o.req.Branches,
		Checkpoints: o.req.Checkpoints, Baselines: o.req.Baselines, Policy: o.req.Policy})
}

func (o *orchestrator) branch(id string) *pb.Branch {
	return o.req.Branches[slices.IndexFunc(o.req.Branches, func(b *pb.Branch) bool { return b.Id == id })]
}

func (o *orchestrator) follow(remedy *pb.Remedy) {
	node := o.req.Nodes[slices.IndexFunc(o.req.Nodes, func(n *pb.Node) bool { return n.Id == remedy.NodeId })]
	var inputs []*pb.Input
	for _, dep := range node.DependsOn {
		inputs = append(inputs, &pb.Input{NodeId: dep, Value: o.decide(dep).Value})
	}
	before := o.decide(node.Id)

	switch given, summary := node.GetGiven(), node.GetSummary(); {
	case given != nil:
		given.Value, given.Inputs = "1", inputs
		for _, above := range o.req.Nodes {
			if above.GetGiven() != nil && slices.Contains(node.DependsOn, above.Id) && above.GetGiven().Value == "" {
				above.GetGiven().Value = "1"
			}
		}
	case remedy.Action == pb.Action_ACTION_SUPPLY_EVIDENCE || remedy.Action == pb.Action_ACTION_CROSS_CHECK:
		// A cross-check serves for both, and needs nothing that the messy evidence never had.
		checker := &pb.Node{Id: fmt.Sprint("check", len(o.req.Nodes)), CrossCheckOf: node.Id, MaxFaults: proto.Uint32(0), Quorum: &pb.Quorum{Seats: 1}}
		o.req.Nodes = append(o.req.Nodes, checker)
		o.launch(checker, cleanBranch(checker.Id, "", before.Candidate))
	case summary != nil:
		summary.Inputs = inputs
		if remedy.Action == pb.Action_ACTION_RERUN && remedy.Branches > 0 {
			summary.EarlierBranches += summary.Replicas
			summary.Replicas, summary.Support, summary.RunnerUp, summary.Value = 0, 0, nil, o.checkedValue(node, summary.Value)
		}
		summary.Replicas, summary.Support = summary.Replicas+remedy.Branches, summary.Support+remedy.Branches
	default:
		o.rerun(node, remedy, before, inputs)
	}
}

// checkedValue is what a fresh sample would give: the value of a settled checker, if there is one.
func (o *orchestrator) checkedValue(node *pb.Node, otherwise string) (value string) {
	for _, checker := range o.req.Nodes {
		if checker.CrossCheckOf == node.Id {
			value = cmp.Or(value, o.decide(checker.Id).Value)
		}
	}
	return cmp.Or(value, otherwise)
}

func (o *orchestrator) rerun(node *pb.Node, remedy *pb.Remedy, before *pb.Decision, inputs []*pb.Input) {
	for _, id := range remedy.Discard {
		o.branch(id).Status = pb.BranchStatus_BRANCH_STATUS_DISCARDED
	}
	for _, key := range remedy.RestoreKeys {
		o.clock++
		o.req.Baselines = append(o.req.Baselines, &pb.Baseline{Key: key, Sequence: o.clock})
	}
	model := cleanBranch(node.Id, "", o.checkedValue(node, "1"), inputs...)
	model.History.Observations = []*pb.Observation{{Key: "k1", Digest: "d"}}
	if tally := o.decide(node.Id).GetCount().GetTally(); len(tally) > 0 {
		model.Value = o.branch(tally[0].BranchIds[0]).Value
	}
	for _, b := range o.req.Branches {
		if b.NodeId == node.Id && slices.ContainsFunc(o.decide(node.Id).GetCount().GetTally(), func(t *pb.Tally) bool { return slices.Contains(t.BranchIds, b.Id) }) {
			model.ParentStateHash = cmp.Or(b.ParentStateHash, model.ParentStateHash)
			model.History = cmp.Or(b.History, model.History)
		}
	}
	for range remedy.Branches {
		if remedy.Action != pb.Action_ACTION_AWAIT && before.GetCount().GetPending() > 0 {
			node.Launched++
		}
		o.launch(node, model)
	}
}

func (o *orchestrator) launch(node *pb.Node, model *pb.Branch) {
	b := proto.CloneOf(model)
	b.Id = fmt.Sprint(node.Id, ".new", len(o.req.Branches))
	b.SampleId = b.Id
	o.req.Branches = append(o.req.Branches, b)
}
