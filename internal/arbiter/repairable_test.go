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
			if len(decision.Remedies) == 0 && o.restsOnOneSample(o.req.MergeNode) {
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
		Checkpoints: o.req.Checkpoints, Baselines: o.req.Baselines, Policy: o.req.Policy, Explain: true})
}

func (o *orchestrator) branch(id string) *pb.Branch {
	return o.req.Branches[slices.IndexFunc(o.req.Branches, func(b *pb.Branch) bool { return b.Id == id })]
}

func (o *orchestrator) node(id string) *pb.Node {
	return o.req.Nodes[slices.IndexFunc(o.req.Nodes, func(n *pb.Node) bool { return n.Id == id })]
}

// restsOnOneSample reports whether the node is a draft, or a given node that passes one on. Neither can commit.
func (o *orchestrator) restsOnOneSample(id string) bool {
	node := o.node(id)
	return node.Draft || node.GetGiven() != nil && slices.ContainsFunc(node.DependsOn, o.restsOnOneSample)
}

// inputs returns what a new consumer takes. The lane holds the branches that were written for it so far.
func (o *orchestrator) inputs(node *pb.Node, lane map[string]string) (inputs []*pb.Input) {
	for _, dep := range node.DependsOn {
		switch above := o.node(dep); {
		case above.GetGiven() != nil:
			inputs = append(inputs, &pb.Input{NodeId: dep, Value: above.GetGiven().Value})
		case !above.Draft:
			inputs = append(inputs, &pb.Input{NodeId: dep, Value: o.decide(dep).Value})
		case node.GetSummary() == nil:
			if lane[dep] == "" {
				lane[dep] = o.launch(above, o.model(above), lane)
			}
			inputs = append(inputs, &pb.Input{NodeId: dep, BranchId: lane[dep]})
		}
	}
	return inputs
}

func (o *orchestrator) follow(remedy *pb.Remedy) {
	node := o.node(remedy.NodeId)
	before := o.decide(node.Id)

	switch given, summary := node.GetGiven(), node.GetSummary(); {
	case given != nil:
		given.Value, given.Inputs = "1", o.inputs(node, map[string]string{})
		for _, above := range o.req.Nodes {
			if above.GetGiven() != nil && slices.Contains(node.DependsOn, above.Id) && above.GetGiven().Value == "" {
				above.GetGiven().Value = "1"
			}
		}
	case remedy.Action == pb.Action_ACTION_SUPPLY_EVIDENCE && node.Draft:
		// A draft cannot be cross-checked, and the messy evidence never had what is missing.
		for _, finding := range before.Findings {
			if finding.NodeId == node.Id && finding.Effect != pb.Effect_EFFECT_NOTE {
				o.rerun(node, &pb.Remedy{Discard: finding.BranchIds})
			}
		}
	case remedy.Action == pb.Action_ACTION_SUPPLY_EVIDENCE || remedy.Action == pb.Action_ACTION_CROSS_CHECK:
		// A cross-check serves for both, and needs nothing that the messy evidence never had.
		checker := &pb.Node{Id: fmt.Sprint("check", len(o.req.Nodes)), CrossCheckOf: node.Id, MaxFaults: proto.Uint32(0), Quorum: &pb.Quorum{Seats: 1}}
		o.req.Nodes = append(o.req.Nodes, checker)
		o.launch(checker, cleanBranch(checker.Id, "", before.Candidate), nil)
	case summary != nil:
		summary.Inputs = o.inputs(node, nil)
		if remedy.Action == pb.Action_ACTION_RERUN && remedy.Branches > 0 {
			summary.EarlierBranches += summary.Replicas
			summary.Replicas, summary.Support, summary.RunnerUp, summary.Value = 0, 0, nil, o.checkedValue(node, summary.Value)
		}
		summary.Replicas, summary.Support = summary.Replicas+remedy.Branches, summary.Support+remedy.Branches
	default:
		o.rerun(node, remedy)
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

func (o *orchestrator) rerun(node *pb.Node, remedy *pb.Remedy) {
	for _, id := range remedy.Discard {
		o.branch(id).Status = pb.BranchStatus_BRANCH_STATUS_DISCARDED
	}
	for _, key := range remedy.RestoreKeys {
		o.clock++
		o.req.Baselines = append(o.req.Baselines, &pb.Baseline{Key: key, Sequence: o.clock})
	}
	model := o.model(node)
	for range remedy.Branches {
		if remedy.Action == pb.Action_ACTION_AWAIT {
			node.Launched-- // it was launched before
		}
		o.launch(node, model, map[string]string{})
	}
}

// model returns a clean branch that is like the node's voters, and agrees with its leader.
func (o *orchestrator) model(node *pb.Node) *pb.Branch {
	model := cleanBranch(node.Id, "", o.checkedValue(node, "1"))
	model.History.Observations = []*pb.Observation{{Key: "k1", Digest: "d"}}
	decision := o.decide(node.Id)
	if tally := decision.GetCount().GetTally(); len(tally) > 0 {
		model.Value = o.branch(tally[0].BranchIds[0]).Value
	}
	reports := decision.Explanation.Nodes
	for _, report := range reports[len(reports)-1].Branches {
		if b := o.branch(report.BranchId); slices.Contains(voting, report.Standing) {
			model.ParentStateHash = cmp.Or(b.ParentStateHash, model.ParentStateHash)
			model.History = cmp.Or(b.History, model.History)
		}
	}
	return model
}

var voting = []pb.Standing{
	pb.Standing_STANDING_ENDORSED, pb.Standing_STANDING_DISSENTED, pb.Standing_STANDING_DUPLICATE, pb.Standing_STANDING_DRAFTED,
}

// launch adds a branch beside those that are pending, and returns its id.
func (o *orchestrator) launch(node *pb.Node, model *pb.Branch, lane map[string]string) string {
	b := proto.CloneOf(model)
	b.Inputs = o.inputs(node, lane)
	b.Id = fmt.Sprint(node.Id, ".new", len(o.req.Branches))
	b.SampleId = b.Id
	o.req.Branches = append(o.req.Branches, b)
	node.Launched++
	return b.Id
}
