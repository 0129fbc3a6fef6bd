package arbiter

import (
	"fmt"
	"slices"

	"github.com/merge-arbiter/arbiterd/internal/evidence"
	"github.com/merge-arbiter/arbiterd/internal/validate"
	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

// repair is a remedy without the parts that are worked out only when it is shown.
type repair struct {
	action   pb.Action
	branches int
	discard  []*evidence.Branch
}

// smallestRepair is the table of remedies, for a node that has a finding other than a note.
func (st *state) smallestRepair() repair {
	node, findings := st.node, st.findings
	switch {
	case findings.Worst() == pb.Effect_EFFECT_ESCALATE:
		return repair{action: pb.Action_ACTION_REVIEW}
	case st.roll.Poisoned:
		return repair{action: pb.Action_ACTION_RERUN}
	case findings.Has(pb.FindingCode_FINDING_CODE_PARENTS_DIVERGED, pb.FindingCode_FINDING_CODE_HISTORY_DIVERGED,
		pb.FindingCode_FINDING_CODE_ENTANGLED, pb.FindingCode_FINDING_CODE_CROSS_CHECK_FAILED):
		return st.replaceEverySeat()
	case findings.Has(pb.FindingCode_FINDING_CODE_OBSERVATION_MISSING):
		return st.replace(findings.Get(pb.FindingCode_FINDING_CODE_OBSERVATION_MISSING).Branches, st.roll.Spoiled)
	case node.Pending() > 0 && (!st.count.won || findings.Has(pb.FindingCode_FINDING_CODE_LEDGER_UNKNOWN)):
		return repair{action: pb.Action_ACTION_AWAIT, branches: node.Pending()}
	case !node.Given() && (!st.count.won || st.replicas < node.Required()):
		return st.replace(st.count.duplicates, st.roll.Spoiled)
	case slices.ContainsFunc(findings, validate.Finding.Unknown):
		return repair{action: pb.Action_ACTION_SUPPLY_EVIDENCE}
	default:
		return repair{action: pb.Action_ACTION_CROSS_CHECK}
	}
}

// replace discards some voters and the spoiled branches, and tops the vote up.
func (st *state) replace(voters, spoiled []*evidence.Branch) repair {
	node := st.node
	left := remainder{seats: st.replicas, support: st.count.support, runnerUp: st.replicas - st.count.support}
	if node.Stated == nil {
		kept := validate.Filter(st.roll.Voters, func(b *evidence.Branch) bool { return !contains(voters, b) })
		recount := tally(node, kept)
		left = remainder{seats: validate.Seats(kept), support: recount.support, runnerUp: recount.runnerUp}
	}
	branches, possible := st.seatsNeeded(left)
	if !possible {
		return st.replaceEverySeat()
	}
	discard := slices.Concat(voters, spoiled)
	if len(discard) == 0 {
		return repair{action: pb.Action_ACTION_ADD_REPLICAS, branches: branches}
	}
	slices.SortFunc(discard, evidence.BranchesByID)
	return repair{pb.Action_ACTION_RERUN, branches, discard}
}

func (st *state) replaceEverySeat() repair {
	branches, _ := st.seatsNeeded(remainder{})
	return repair{pb.Action_ACTION_RERUN, branches, validate.Filter(st.node.Branches, func(b *evidence.Branch) bool { return !b.Discarded })}
}

// contains searches a list that is in order of id.
func contains(branches []*evidence.Branch, b *evidence.Branch) bool {
	_, found := slices.BinarySearchFunc(branches, b, evidence.BranchesByID)
	return found
}

// remainder is a vote after the discards, pending seats aside.
type remainder struct{ seats, support, runnerUp int }

// seatsNeeded returns the fewest new seats that, agreeing with the leader, give a winner and
// 2f+1 seats, and no fewer than were lost. It is each rule of the count, solved for the support.
func (st *state) seatsNeeded(left remainder) (seats int, possible bool) {
	node := st.node
	against := left.seats - left.support
	support := max(left.runnerUp+1, node.Required()-against, st.replicas-against)
	q := node.Msg.Quorum
	if q == nil || node.Stated != nil {
		support = max(support, against+1)
	}
	if q != nil {
		support = max(support, int(q.Seats), node.MaxFaults+1)
		if slack := int(q.Of) - int(q.Seats); slack > 0 {
			support = max(support, divideUp(against*int(q.Seats), slack))
		} else if slack == 0 && against > 0 {
			return 0, false
		}
	}
	return support - left.support - node.Pending(), true
}

func (r repair) launches() bool {
	return r.action == pb.Action_ACTION_RERUN || r.action == pb.Action_ACTION_ADD_REPLICAS
}

func (st *state) spent() int {
	return len(st.node.Branches) + st.node.Pending() + int(st.node.Msg.GetSummary().GetReplicas())
}

func (r repair) overBudget(st *state, budget int) bool {
	return r.launches() && r.branches > 0 && st.spent()+r.branches > budget
}

func (s *Session) budgetFinding(st *state) validate.Finding {
	return validate.Finding{
		Code: pb.FindingCode_FINDING_CODE_BUDGET_EXHAUSTED, Effect: pb.Effect_EFFECT_ESCALATE,
		Describe: func() (string, []string) {
			return fmt.Sprintf("Repairing %s takes %s on top of the %d so far, and max_branches is %d. Review the step, or raise the budget if it is worth the cost.",
				validate.Name(st.node.ID), validate.Counted(st.repair.branches, "more branch"), st.spent(), s.policy.GetMaxBranches()), nil
		},
	}
}

func (s *Session) remedy(st *state) *pb.Remedy {
	r := st.repair
	remedy := &pb.Remedy{Action: r.action, NodeId: st.node.ID, Branches: uint32(r.branches), Discard: evidence.BranchIDs(r.discard)}
	if r.launches() {
		remedy.FromState = s.commonState(st.roll.Voters)
		if st.tangle != nil {
			remedy.RestoreKeys = st.tangle.Keys()
		}
	}
	return remedy
}

func (s *Session) commonState(voters []*evidence.Branch) string {
	common := ""
	for _, voter := range voters {
		switch hash := voter.Msg.ParentStateHash; {
		case hash == "":
		case common == "":
			common = hash
		default:
			if common = s.store.CommonState(common, hash); common == "" {
				return ""
			}
		}
	}
	return common
}
