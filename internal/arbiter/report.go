package arbiter

import (
	"slices"

	"github.com/merge-arbiter/arbiterd/internal/evidence"
	"github.com/merge-arbiter/arbiterd/internal/match"
	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

func (st *state) countMessage() *pb.Count {
	if !st.counted {
		return nil
	}
	c := &st.count
	msg := &pb.Count{Replicas: uint32(st.replicas), Pending: uint32(st.node.Pending()), Quorum: uint32(c.quorum), Support: uint32(c.support)}
	if st.replicas > 0 {
		msg.Margin = float64(c.support) / float64(st.replicas)
	}
	byValue := make([]*pb.Tally, len(c.supports))
	for _, voter := range st.roll.Voters {
		entry := byValue[voter.ValueID]
		if entry == nil {
			support := c.supports[voter.ValueID]
			entry = &pb.Tally{Support: uint32(support), BranchIds: make([]string, 0, support)}
			byValue[voter.ValueID], msg.Tally = entry, append(msg.Tally, entry)
		}
		entry.BranchIds = append(entry.BranchIds, voter.ID())
	}
	slices.SortStableFunc(msg.Tally, func(a, b *pb.Tally) int { return int(b.Support) - int(a.Support) })
	return msg
}

func (st *state) pathMessage() *pb.Path {
	if st.path.Empty() {
		return nil
	}
	weakest := st.path.Weakest
	return &pb.Path{
		WeakestNode: weakest.Node.ID, Replicas: uint32(weakest.Replicas), Required: uint32(weakest.Node.Required()),
		Margin: st.path.Tightest.Margin().Float(), Pending: st.pending,
	}
}

func (s *Session) explain(decided *state) *pb.Explanation {
	nodes, reached := []*evidence.Node{decided.node}, map[*evidence.Node]bool{}
	for i := 0; i < len(nodes); i++ {
		for above := range nodes[i].Upstream {
			if !reached[above] {
				reached[above] = true
				nodes = append(nodes, above)
			}
		}
	}
	slices.SortFunc(nodes, evidence.UpstreamFirst)

	explanation := &pb.Explanation{Policy: s.policy}
	for _, node := range nodes {
		st := s.of(node)
		report := &pb.NodeReport{NodeId: node.ID, Verdict: st.currentAnswer().verdict, Count: st.countMessage()}
		for _, b := range node.Branches {
			report.Branches = append(report.Branches, &pb.BranchReport{BranchId: b.ID(), Standing: st.standing(b)})
		}
		explanation.Nodes = append(explanation.Nodes, report)
	}
	return explanation
}

func (st *state) standing(b *evidence.Branch) pb.Standing {
	switch {
	case b.Discarded:
		return pb.Standing_STANDING_DISCARDED
	case b.Msg.Status == pb.BranchStatus_BRANCH_STATUS_FAILED || b.Value.Flaw != match.NoFlaw:
		return pb.Standing_STANDING_FAILED
	case contains(st.roll.Spoiled, b):
		return pb.Standing_STANDING_POISONED
	case st.void:
		return pb.Standing_STANDING_VOID
	case contains(st.count.duplicates, b):
		return pb.Standing_STANDING_DUPLICATE
	case contains(st.count.endorsers, b):
		return pb.Standing_STANDING_ENDORSED
	default:
		return pb.Standing_STANDING_DISSENTED
	}
}
