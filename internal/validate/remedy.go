package validate

import (
	"slices"

	"github.com/merge-arbiter/arbiterd/internal/evidence"
	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

// Repair is a remedy without the parts that are worked out only when it is shown.
type Repair struct {
	Action pb.Action
	// OverBudget means that the repair would take the node past max_branches.
	OverBudget bool
	Branches   int
	Discard    []*evidence.Branch
}

// smallestRepair gives the node the most thorough cure that its findings need.
func smallestRepair(j *Judgement, g *Graph) Repair {
	needed, named := noCure, []*evidence.Branch(nil)
	for _, f := range j.Findings {
		switch rule := table[f.Code]; {
		case f.Effect == note:
		case f.Effect == escalate:
			needed = review
		case rule.awaits && j.Node.Pending() > 0:
			needed = max(needed, await)
		case rule.cure == topUp && j.Won && givenBottleneck(j.Node, g) != nil:
			needed = max(needed, crossCheck) // every new branch would join the one lane
		default:
			needed = max(needed, rule.cure)
			if rule.cure == replaceNamed {
				named = f.Branches
			}
		}
	}
	var r Repair
	switch needed {
	case review:
		r.Action = pb.Action_ACTION_REVIEW
	case recompute:
		r.Action = pb.Action_ACTION_RERUN
	case replaceEverySeat:
		r = rerunAll(j)
	case replaceNamed:
		r = replace(j, named, g)
	case await:
		r = Repair{Action: pb.Action_ACTION_AWAIT, Branches: j.Node.Pending()}
	case topUp:
		r = replace(j, j.Findings.Duplicates(), g)
	case supplyEvidence:
		r.Action = pb.Action_ACTION_SUPPLY_EVIDENCE
	case crossCheck:
		r.Action = pb.Action_ACTION_CROSS_CHECK
	}
	r.OverBudget = price(j, r) > 0 && spent(j)+price(j, r) > j.Node.MaxBranches
	return r
}

// replace discards some voters and the spoiled branches, and tops the vote up.
func replace(j *Judgement, voters []*evidence.Branch, g *Graph) Repair {
	node := j.Node
	discard := slices.Concat(voters, spoiled(j))
	left := remainder{seats: j.Replicas - node.Pending(), support: j.Count.Support, runnerUp: rival(j)}
	if len(discard) > 0 {
		kept := filter(j.Voters, func(b *evidence.Branch) bool { return !b.Among(voters) })
		seating := seat(node, kept, findLanes(node, kept, g))
		ballots, _ := splitDuplicates(kept)
		recount := tally(node, ballots, &seating)
		left = remainder{seats: len(kept) - seating.sharing(), support: recount.Support, runnerUp: recount.RunnerUp}
	}
	branches, possible := seatsNeeded(j, left)
	switch {
	case !possible:
		return rerunAll(j)
	case len(discard) == 0:
		return Repair{Action: pb.Action_ACTION_ADD_REPLICAS, Branches: branches}
	}
	slices.SortFunc(discard, evidence.BranchesByID)
	return Repair{Action: pb.Action_ACTION_RERUN, Branches: branches, Discard: discard}
}

func rerunAll(j *Judgement) Repair {
	branches, _ := seatsNeeded(j, remainder{})
	return Repair{Action: pb.Action_ACTION_RERUN, Branches: branches, Discard: slices.Clone(seatedAt(j.Node))}
}

// remainder is a vote after the discards, pending seats aside.
type remainder struct{ seats, support, runnerUp int }

// seatsNeeded returns the fewest new seats that, agreeing with the leader, give a winner and
// 2f+1 seats. It is each rule of the count, solved for the support.
func seatsNeeded(j *Judgement, left remainder) (seats int, possible bool) {
	node := j.Node
	if node.Draft() {
		return max(0, max(node.Required(), j.Replicas)-left.seats-node.Pending()), true
	}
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
		support = max(support, j.Replicas-against)
	}
	return max(0, support-left.support-node.Pending()), true
}

func (r Repair) launches() bool {
	return r.Action == pb.Action_ACTION_RERUN || r.Action == pb.Action_ACTION_ADD_REPLICAS
}

// spent returns the branches that count against the node's budget.
func spent(j *Judgement) int {
	if stated := j.Node.Stated; stated != nil {
		return j.Replicas + stated.Earlier
	}
	return len(j.Node.Branches) + j.Node.Pending()
}

// price returns the branches that a repair takes.
func price(j *Judgement, r Repair) int {
	if !r.launches() {
		return 0
	}
	// The remedy of a poisoned summary names no number. Its first rerun is free, but they must not go on for ever.
	if j.Poisoned && j.Node.Stated.Earlier > 0 {
		return j.Node.Required()
	}
	return r.Branches
}

// Remedy returns the node's smallest repair, or nil if it needs none. It lists as many keys to restore
// as fit in keyBytes, and reports whether that is all of them.
func Remedy(j *Judgement, g *Graph, keyBytes int) (_ *pb.Remedy, whole bool) {
	r := j.Repair
	if r.Action == pb.Action_ACTION_UNSPECIFIED {
		return nil, true
	}
	remedy := &pb.Remedy{Action: r.Action, NodeId: j.Node.ID, Branches: uint32(r.Branches), Discard: evidence.BranchIDs(r.Discard)}
	if !r.launches() {
		return remedy, true
	}
	remedy.FromState = commonState(g.Store, j.Voters)
	if !j.Node.Given() {
		remedy.FreshInputs = draftsAbove(j.Node, g)
	}
	if j.entanglement != nil {
		const tagAndLength = 3
		for _, key := range j.entanglement.keys(j.Node) {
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
