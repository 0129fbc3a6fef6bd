package arbiter

import (
	"github.com/merge-arbiter/arbiterd/internal/evidence"
	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

// A step's default budget pays for this many rounds of its first branches, and for no fewer branches than this.
const defaultRounds, leastDefaultBudget = 4, 12

// Terms returns what a planned step needs under a request's policy and the floor. The policy may be nil.
func (a *Arbiter) Terms(requested *pb.Policy, plan *pb.Node) *pb.Terms {
	return termsOf(plan, a.Policy(requested), a.floor)
}

func termsOf(plan *pb.Node, policy, floor *pb.Policy) *pb.Terms {
	voted := &pb.Node{MaxFaults: plan.MaxFaults, MaxBranches: plan.MaxBranches, Quorum: plan.Quorum}
	settings := evidence.SettingsOf(voted, false, policy, floor)
	seats := settings.Required()
	if !plan.Draft {
		seats = max(seats, int(settings.Quorum.Seats), int(settings.Quorum.Lead))
	}
	budget := settings.MaxBranches
	if plan.MaxBranches == nil {
		budget = min(budget, max(leastDefaultBudget, defaultRounds*max(seats, int(plan.Launched))))
	}
	return &pb.Terms{NodeId: plan.Id, FewestSeats: uint32(seats), MaxBranches: uint32(budget)}
}
