package metrics

import (
	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

// Cost is what callers say that some branches cost.
type Cost struct{ Tokens, ModelCalls float64 }

// CostOfCall returns the cost of the merge node's branches once its vote is over, and nothing before.
// A caller sends the same branches again with each further call about that node, and with calls about later nodes.
func CostOfCall(req *pb.ArbitrateRequest, decision *pb.Decision) (cost Cost) {
	if decision.Verdict != pb.Verdict_VERDICT_COMMIT && decision.Verdict != pb.Verdict_VERDICT_ESCALATE {
		return cost
	}
	billed := map[uint64]bool{}
	for _, branch := range req.Branches {
		if branch.NodeId == req.MergeNode {
			cost.addOnce(branch, billed)
		}
	}
	return cost
}

func (c *Cost) addOnce(branch *pb.Branch, billed map[uint64]bool) {
	if branch.Tokens == 0 && branch.ModelCalls == 0 || billed[hash(branch.Id)] {
		return
	}
	billed[hash(branch.Id)] = true
	c.Tokens += float64(branch.Tokens)
	c.ModelCalls += float64(branch.ModelCalls)
}

// Spend counts a cost.
func (d *Decisions) Spend(workflow string, cost Cost) {
	if cost != (Cost{}) {
		counters := d.workflow(workflow)
		counters.tokens.Add(cost.Tokens)
		counters.modelCalls.Add(cost.ModelCalls)
	}
}
