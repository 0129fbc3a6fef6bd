package validate

import (
	"fmt"
	"slices"

	"github.com/merge-arbiter/arbiterd/internal/evidence"
	"github.com/merge-arbiter/arbiterd/internal/match"
	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

// roll is the outcome of step 1: who votes.
type roll struct {
	voters []*evidence.Branch
	// spoiled are the failed, invalid and poisoned branches, which have a seat and no vote.
	spoiled []*evidence.Branch
	// poisoned is true for a given or summarized node that consumed something rejected.
	poisoned bool
}

// callRoll is step 1.
func callRoll(node *evidence.Node, judged Judgements, found *findings) roll {
	supply := supplyOf(node, judged)
	if node.Stated != nil {
		return statedRoll(node, supply, found)
	}
	called := roll{voters: make([]*evidence.Branch, 0, len(node.Branches))}
	var invalid, poisoned, unknown []*evidence.Branch
	for _, b := range node.Branches {
		if b.Discarded {
			continue
		}
		rejected, unnamed := supply.judge(b.Inputs)
		switch {
		case b.Msg.Status == pb.BranchStatus_BRANCH_STATUS_FAILED:
		case b.Value.Flaw != match.NoFlaw:
			invalid = append(invalid, b)
		case rejected:
			poisoned = append(poisoned, b)
		default:
			called.voters = append(called.voters, b)
			if unnamed {
				unknown = append(unknown, b)
			}
			continue
		}
		called.spoiled = append(called.spoiled, b)
	}
	if len(invalid) > 0 {
		reportInvalid(invalid, found)
	}
	if len(poisoned) > 0 {
		supply.reportRejected(poisoned, found)
	}
	if len(unknown) > 0 {
		supply.reportUnknown(unknown, found)
	}
	return called
}

func statedRoll(node *evidence.Node, supply supply, found *findings) roll {
	rejected, unnamed := supply.judge(node.Stated.Inputs)
	if rejected {
		supply.reportRejected(nil, found)
	} else if unnamed {
		supply.reportUnknown(nil, found)
	}
	return roll{poisoned: rejected}
}

// supply sums up a node's dependencies, so that a consumer costs only as much as the inputs that it names.
type supply struct {
	node   *evidence.Node
	judged Judgements
	// How many dependencies poison a consumer that does not name them, and how many leave it unknown.
	poisonSilent, ambiguous int
}

func supplyOf(node *evidence.Node, judged Judgements) supply {
	s := supply{node: node, judged: judged}
	for _, dep := range node.Deps {
		if offer := &judged(dep).Offer; offer.ambiguous {
			s.ambiguous++
		} else if offer.rejectsSilence {
			s.poisonSilent++
		}
	}
	return s
}

func (s supply) judge(inputs []evidence.Input) (rejected, unknown bool) {
	poisonSilent, ambiguous := s.poisonSilent, s.ambiguous
	for _, in := range inputs {
		offer := &s.judged(in.Dep).Offer
		if offer.rejects(in.Dep, in.Key) {
			return true, false
		}
		if offer.ambiguous && !offer.opaque {
			ambiguous--
		} else if offer.rejectsSilence {
			poisonSilent--
		}
	}
	return poisonSilent > 0, ambiguous > 0
}

// culprits returns the dependencies that fail some consumer, by what it named or by its silence.
func (s supply) culprits(consumers []*evidence.Branch, named func(*Offer, evidence.Input) bool, silent func(*Offer) bool) []string {
	var lists [][]evidence.Input
	if s.node.Stated != nil {
		lists = append(lists, s.node.Stated.Inputs)
	}
	for _, b := range consumers {
		lists = append(lists, b.Inputs)
	}
	namers, failed := map[*evidence.Node]int{}, map[*evidence.Node]bool{}
	for _, inputs := range lists {
		for _, in := range inputs {
			namers[in.Dep]++
			failed[in.Dep] = failed[in.Dep] || named(&s.judged(in.Dep).Offer, in)
		}
	}
	var ids []string
	for _, dep := range s.node.Deps {
		if failed[dep] || namers[dep] < len(lists) && silent(&s.judged(dep).Offer) {
			ids = append(ids, dep.ID)
		}
	}
	return ids
}

func reportInvalid(invalid []*evidence.Branch, found *findings) {
	found.add(pb.FindingCode_FINDING_CODE_INVALID_VALUE, invalid, func(*Judgement) (string, []string) {
		first := invalid[0]
		message := fmt.Sprintf("The value of %s %v", nameOf(first.ID()), first.Value.Flaw)
		if others := invalid[1:]; len(others) > 0 {
			message += fmt.Sprintf(", and %s %s no valid value either", branchNames(others), agreeing(len(others), "has", "have"))
		}
		message += ". Such a branch keeps its seat but has no vote. "
		if slices.ContainsFunc(invalid, func(b *evidence.Branch) bool { return b.Value.Flaw == match.NotJSON }) {
			return message + "Send the JSON alone, without a code fence or prose around it.", nil
		}
		return message + "Check how the answer is taken from the model's output.", nil
	})
}

func (s supply) reportRejected(poisoned []*evidence.Branch, found *findings) {
	found.addGraveIf(s.node.Stated != nil, pb.FindingCode_FINDING_CODE_REJECTED_INPUT, poisoned, func(*Judgement) (string, []string) {
		deps := s.culprits(poisoned, func(o *Offer, in evidence.Input) bool { return o.rejects(in.Dep, in.Key) }, func(o *Offer) bool { return o.rejectsSilence })
		if poisoned == nil {
			return fmt.Sprintf("%s was computed from a value that was rejected at %s. Compute it again from the value that stands there.",
				nameOf(s.node.ID), namesOf(deps)), subjectsOf(deps)
		}
		return fmt.Sprintf("%s consumed a value that was rejected at %s, so %s no vote. Any replacement must start from the value that stands there.",
			branchNames(poisoned), namesOf(deps), agreeing(len(poisoned), "it has", "they have")), subjectsOf(deps)
	})
}

func (s supply) reportUnknown(voters []*evidence.Branch, found *findings) {
	found.add(pb.FindingCode_FINDING_CODE_INPUT_UNKNOWN, voters, func(*Judgement) (string, []string) {
		deps := s.culprits(voters, func(o *Offer, _ evidence.Input) bool { return o.opaque }, func(o *Offer) bool { return o.ambiguous })
		consumers := nameOf(s.node.ID)
		if voters != nil {
			consumers = branchNames(voters)
		}
		message := fmt.Sprintf("More than one value could have come from %s, and the evidence does not show which %s consumed. Name it in inputs.",
			namesOf(deps), consumers)
		if i := slices.IndexFunc(s.node.Deps, func(dep *evidence.Node) bool { return s.judged(dep).Offer.opaque }); i >= 0 {
			message += fmt.Sprintf(" %s states no value to check an input against: set its given.value.", nameOf(s.node.Deps[i].ID))
		}
		return message, subjectsOf(deps)
	})
}
