package validate

import (
	"fmt"
	"slices"

	"github.com/merge-arbiter/arbiterd/internal/evidence"
	"github.com/merge-arbiter/arbiterd/internal/match"
	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

// Roll is the outcome of step 1: who votes.
type Roll struct {
	Voters []*evidence.Branch
	// Spoiled are the failed, invalid and poisoned branches, which have a seat and no vote.
	Spoiled []*evidence.Branch
	// Poisoned is true for a given or summarized node that consumed something rejected.
	Poisoned bool
}

// CallRoll is step 1.
func CallRoll(node *evidence.Node, offers Offers, findings *Findings) Roll {
	supply := supplyOf(node, offers)
	if node.Stated != nil {
		return statedRoll(node, supply, findings)
	}
	roll := Roll{Voters: make([]*evidence.Branch, 0, len(node.Branches))}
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
			roll.Voters = append(roll.Voters, b)
			if unnamed {
				unknown = append(unknown, b)
			}
			continue
		}
		roll.Spoiled = append(roll.Spoiled, b)
	}
	if len(invalid) > 0 {
		reportInvalid(invalid, findings)
	}
	if len(poisoned) > 0 {
		supply.reportRejected(pb.Effect_EFFECT_NOTE, poisoned, findings)
	}
	if len(unknown) > 0 {
		supply.reportUnknown(unknown, findings)
	}
	return roll
}

func statedRoll(node *evidence.Node, supply supply, findings *Findings) Roll {
	rejected, unnamed := supply.judge(node.Stated.Inputs)
	if rejected {
		supply.reportRejected(pb.Effect_EFFECT_REEXPAND, nil, findings)
	} else if unnamed {
		supply.reportUnknown(nil, findings)
	}
	return Roll{Poisoned: rejected}
}

// supply sums up a node's dependencies, so that a consumer costs only as much as the inputs that it names.
type supply struct {
	node   *evidence.Node
	offers Offers
	// How many dependencies poison a consumer that does not name them, and how many leave it unknown.
	poisonSilent, ambiguous int
}

func supplyOf(node *evidence.Node, offers Offers) supply {
	s := supply{node: node, offers: offers}
	for _, dep := range node.Deps {
		if offer := offers(dep); offer.Ambiguous {
			s.ambiguous++
		} else if offer.rejectsSilence(dep) {
			s.poisonSilent++
		}
	}
	return s
}

func (s supply) judge(inputs []evidence.Input) (rejected, unknown bool) {
	poisonSilent, ambiguous := s.poisonSilent, s.ambiguous
	for _, in := range inputs {
		offer := s.offers(in.Dep)
		if offer.rejects(in.Dep, in.Key) {
			return true, false
		}
		if offer.Ambiguous && !offer.opaque {
			ambiguous--
		} else if offer.rejectsSilence(in.Dep) {
			poisonSilent--
		}
	}
	return poisonSilent > 0, ambiguous > 0
}

// culprits returns the dependencies that fail some consumer, by what it named or by its silence.
func (s supply) culprits(consumers []*evidence.Branch, named func(*Offer, evidence.Input) bool, silent func(*Offer, *evidence.Node) bool) []string {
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
			failed[in.Dep] = failed[in.Dep] || named(s.offers(in.Dep), in)
		}
	}
	var ids []string
	for _, dep := range s.node.Deps {
		if failed[dep] || namers[dep] < len(lists) && silent(s.offers(dep), dep) {
			ids = append(ids, dep.ID)
		}
	}
	return ids
}

func reportInvalid(invalid []*evidence.Branch, findings *Findings) {
	findings.Add(pb.FindingCode_FINDING_CODE_INVALID_VALUE, pb.Effect_EFFECT_NOTE, invalid, func() (string, []string) {
		first := invalid[0]
		message := fmt.Sprintf("The value of %s %v", Name(first.ID()), first.Value.Flaw)
		if others := invalid[1:]; len(others) > 0 {
			message += fmt.Sprintf(", and %s %s no valid value either", BranchNames(others), Agreeing(len(others), "has", "have"))
		}
		message += ". Such a branch keeps its seat but has no vote. "
		if slices.ContainsFunc(invalid, func(b *evidence.Branch) bool { return b.Value.Flaw == match.NotJSON }) {
			return message + "Send the JSON alone, without a code fence or prose around it.", nil
		}
		return message + "Check how the answer is taken from the model's output.", nil
	})
}

func (s supply) reportRejected(effect pb.Effect, poisoned []*evidence.Branch, findings *Findings) {
	findings.Add(pb.FindingCode_FINDING_CODE_REJECTED_INPUT, effect, poisoned, func() (string, []string) {
		deps := s.culprits(poisoned, func(o *Offer, in evidence.Input) bool { return o.rejects(in.Dep, in.Key) }, (*Offer).rejectsSilence)
		if poisoned == nil {
			return fmt.Sprintf("%s was computed from a value that was rejected at %s. Compute it again from the value that stands there.",
				Name(s.node.ID), Names(deps)), Subjects(deps)
		}
		return fmt.Sprintf("%s consumed a value that was rejected at %s, so %s no vote. Any replacement must start from the value that stands there.",
			BranchNames(poisoned), Names(deps), Agreeing(len(poisoned), "it has", "they have")), Subjects(deps)
	})
}

func (s supply) reportUnknown(voters []*evidence.Branch, findings *Findings) {
	findings.Add(pb.FindingCode_FINDING_CODE_INPUT_UNKNOWN, pb.Effect_EFFECT_PROVISIONAL, voters, func() (string, []string) {
		deps := s.culprits(voters, func(o *Offer, _ evidence.Input) bool { return o.opaque }, func(o *Offer, _ *evidence.Node) bool { return o.Ambiguous })
		consumers := Name(s.node.ID)
		if voters != nil {
			consumers = BranchNames(voters)
		}
		message := fmt.Sprintf("More than one value could have come from %s, and the evidence does not show which %s consumed. Name it in inputs.",
			Names(deps), consumers)
		if i := slices.IndexFunc(s.node.Deps, func(dep *evidence.Node) bool { return s.offers(dep).opaque }); i >= 0 {
			message += fmt.Sprintf(" %s states no value to check an input against: set its given.value.", Name(s.node.Deps[i].ID))
		}
		return message, Subjects(deps)
	})
}
