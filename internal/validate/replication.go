package validate

import (
	"slices"

	"github.com/merge-arbiter/arbiterd/internal/evidence"
	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

// Seating says which of a node's branches share a seat.
type Seating struct {
	shared *groups // nil if each branch has a seat of its own
}

// sharing returns how many fewer seats there are than seated branches.
func (s *Seating) sharing() int {
	if s.shared == nil {
		return 0
	}
	return s.shared.joins
}

// SeatOf returns the first branch in the seat of one that is not discarded.
func (s *Seating) SeatOf(b *evidence.Branch) *evidence.Branch {
	if s.shared == nil {
		return b
	}
	return b.Node.Branches[s.shared.first(b.Place)]
}

// checkReplication is step 3. A given node has no replicas, and needs none.
func checkReplication(j *Judgement, g *Graph) {
	node := j.Node
	if node.Given() {
		return
	}
	seated := seatedAt(node)
	lanes := findLanes(node, seated, g)
	j.Findings.addAbout(pb.FindingCode_FINDING_CODE_SHARED_DRAFT, sharers(j.Voters, &lanes))
	j.Seating = seat(node, seated, lanes)
	j.Replicas = len(seated) - j.Seating.sharing() + node.Pending() + int(node.Msg.GetSummary().GetReplicas())
	if j.Replicas < node.Required() {
		j.Findings.add(pb.FindingCode_FINDING_CODE_UNDER_REPLICATED, nil)
	}
}

// seatedAt returns the branches that are not discarded.
func seatedAt(node *evidence.Node) []*evidence.Branch {
	discarded := func(b *evidence.Branch) bool { return b.Discarded }
	if !slices.ContainsFunc(node.Branches, discarded) {
		return node.Branches
	}
	return slices.DeleteFunc(slices.Clone(node.Branches), discarded)
}

// sharers returns the voters that are not the only voter in their lane.
func sharers(voters []*evidence.Branch, lanes *groups) []*evidence.Branch {
	if lanes.joins == 0 {
		return nil
	}
	sizes := map[int]int{}
	for _, voter := range voters {
		sizes[lanes.first(voter.Place)]++
	}
	return filter(voters, func(b *evidence.Branch) bool { return sizes[lanes.first(b.Place)] > 1 })
}

// seat gives each lane one seat, and then joins the seats of each fault domain.
func seat(node *evidence.Node, seated []*evidence.Branch, lanes groups) Seating {
	if trusted := node.Draft() && !node.JoinsLanes(); !trusted {
		firstIn := map[string]int{}
		for _, b := range seated {
			if domain := b.Msg.FaultDomain; domain != "" {
				if first, met := firstIn[domain]; met {
					lanes.join(first, b.Place)
				} else {
					firstIn[domain] = b.Place
				}
			}
		}
	}
	if lanes.joins == 0 {
		return Seating{}
	}
	return Seating{new(lanes)}
}
