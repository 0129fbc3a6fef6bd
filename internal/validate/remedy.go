package validate

import (
	"fmt"
	"slices"

	"github.com/merge-arbiter/arbiterd/internal/evidence"
	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

// repair is a remedy without the parts that are worked out only when it is shown.
type repair struct {
	action   pb.Action
	branches int
	discard  []*evidence.Branch
}

// smallestRepair gives the node the most thorough cure that its findings need.
func smallestRepair(j *Judgement) repair {
	needed, named := noCure, []*evidence.Branch(nil)
	for _, f := range j.findings {
		switch rule := f.rule(); {
		case f.note():
		case f.effect == escalate:
			needed = review
		case rule.awaits && j.Node.Pending() > 0:
			needed = max(needed, await)
		default:
			needed = max(needed, rule.cure)
			if rule.cure == replaceNamed {
				named = append(named, f.branches...)
			}
		}
	}
	switch needed {
	case review:
		return repair{action: pb.Action_ACTION_REVIEW}
	case recompute:
		return repair{action: pb.Action_ACTION_RERUN}
	case replaceEverySeat:
		return j.replaceEverySeat()
	case replaceNamed:
		slices.SortFunc(named, evidence.BranchesByID)
		return j.replace(slices.Compact(named))
	case await:
		return repair{action: pb.Action_ACTION_AWAIT, branches: j.Node.Pending()}
	case topUp:
		return j.replace(j.count.duplicates)
	case supplyEvidence:
		return repair{action: pb.Action_ACTION_SUPPLY_EVIDENCE}
	case crossCheck:
		return repair{action: pb.Action_ACTION_CROSS_CHECK}
	default:
		return repair{}
	}
}

// replace discards some voters and the spoiled branches, and tops the vote up.
func (j *Judgement) replace(voters []*evidence.Branch) repair {
	node := j.Node
	left := remainder{seats: j.replicas, support: j.count.support, runnerUp: j.count.rival(node, j.replicas)}
	if node.Stated == nil {
		kept := filter(j.roll.voters, func(b *evidence.Branch) bool { return !contains(voters, b) })
		recount := tally(node, kept)
		left = remainder{seats: seatsOf(kept), support: recount.support, runnerUp: recount.runnerUp}
	}
	branches, possible := j.seatsNeeded(left)
	if !possible {
		return j.replaceEverySeat()
	}
	discard := slices.Concat(voters, j.roll.spoiled)
	if len(discard) == 0 {
		return repair{action: pb.Action_ACTION_ADD_REPLICAS, branches: branches}
	}
	slices.SortFunc(discard, evidence.BranchesByID)
	return repair{pb.Action_ACTION_RERUN, branches, discard}
}

func (j *Judgement) replaceEverySeat() repair {
	branches, _ := j.seatsNeeded(remainder{})
	return repair{pb.Action_ACTION_RERUN, branches, filter(j.Node.Branches, func(b *evidence.Branch) bool { return !b.Discarded })}
}

// remainder is a vote after the discards, pending seats aside.
type remainder struct{ seats, support, runnerUp int }

// seatsNeeded returns the fewest new seats that, agreeing with the leader, give a winner and
// 2f+1 seats. It is each rule of the count, solved for the support.
func (j *Judgement) seatsNeeded(left remainder) (seats int, possible bool) {
	node := j.Node
	against := left.seats - left.support
	support := max(left.runnerUp+leadOf(node), node.Required()-against, leastSeats(node))
	q := node.Quorum
	if needsMajority(node) {
		support = max(support, against+1)
	}
	if slack := int(q.Of - q.Share); q.Of != 0 && slack > 0 {
		support = max(support, divideUp(against*int(q.Share), slack))
	} else if q.Of != 0 && against > 0 {
		return 0, false
	}
	// Discarding must not shrink a quorum that is a share of the seats. A lead alone does not depend on them.
	if byLeadAlone := q.Lead > 0 && q.Of == 0 && !needsMajority(node); !byLeadAlone {
		support = max(support, j.replicas-against)
	}
	return max(0, support-left.support-node.Pending()), true
}

func (r repair) launches() bool {
	return r.action == pb.Action_ACTION_RERUN || r.action == pb.Action_ACTION_ADD_REPLICAS
}

// spent returns the branches that count against the node's budget.
func (j *Judgement) spent() int {
	if stated := j.Node.Stated; stated != nil {
		return j.replicas + stated.Earlier
	}
	return len(j.Node.Branches) + j.Node.Pending()
}

// price returns the branches that the node's repair takes.
func (j *Judgement) price() int {
	if !j.repair.launches() {
		return 0
	}
	// The remedy of a poisoned summary names no number. Its first rerun is free, but they must not go on for ever.
	if j.roll.poisoned && j.Node.Stated.Earlier > 0 {
		return j.Node.Required()
	}
	return j.repair.branches
}

// OverBudget reports whether the node's repair would take it past max_branches.
func (j *Judgement) OverBudget() bool {
	return j.price() > 0 && j.spent()+j.price() > j.Node.MaxBranches
}

// BudgetExhausted returns the finding and the remedy of a node that is over budget.
func (j *Judgement) BudgetExhausted() (*pb.Finding, *pb.Remedy) {
	var found findings
	found.add(pb.FindingCode_FINDING_CODE_BUDGET_EXHAUSTED, nil, func(*Judgement) (string, []string) {
		return fmt.Sprintf("Repairing %s takes %s on top of the %d so far, and max_branches is %d. Review the step, or raise the budget if it is worth the cost.",
			nameOf(j.Node.ID), counted(j.price(), "more branch"), j.spent(), j.Node.MaxBranches), nil
	})
	return j.messages(found)[0], &pb.Remedy{Action: pb.Action_ACTION_REVIEW, NodeId: j.Node.ID}
}

// Remedy returns the node's smallest repair, or nil if it needs none. It lists as many keys to restore
// as fit in keyBytes, and reports whether that is all of them.
func (j *Judgement) Remedy(store *evidence.Store, keyBytes int) (_ *pb.Remedy, whole bool) {
	r := j.repair
	if r.action == pb.Action_ACTION_UNSPECIFIED {
		return nil, true
	}
	remedy := &pb.Remedy{Action: r.action, NodeId: j.Node.ID, Branches: uint32(r.branches), Discard: evidence.BranchIDs(r.discard)}
	if !r.launches() {
		return remedy, true
	}
	remedy.FromState = commonState(store, j.roll.voters)
	if j.tangle != nil {
		const tagAndLength = 3
		for _, key := range j.tangle.keys() {
			if keyBytes -= len(key) + tagAndLength; keyBytes < 0 {
				return remedy, false
			}
			remedy.RestoreKeys = append(remedy.RestoreKeys, key)
		}
	}
	return remedy, true
}

func commonState(store *evidence.Store, voters []*evidence.Branch) string {
	common := ""
	for _, voter := range voters {
		switch hash := voter.Msg.ParentStateHash; {
		case hash == "":
		case common == "":
			common = hash
		default:
			if common = store.CommonState(common, hash); common == "" {
				return ""
			}
		}
	}
	return common
}
