package calibrate

import (
	"cmp"
	"math/bits"
	"slices"

	"gonum.org/v1/gonum/stat/distuv"
)

// This file says which policies are tested, in which order and at what risk. None of that may depend on the answers
// or their labels, or the search would spoil the bound. The scheme is Learn-then-Test with the fallback procedure:
// each policy has a share of the risk, and one that passes hands all that it has to the next in its chain.

// The shares of the risk. Most goes to the chain of all the models, whose mistakes are likely to differ most.
const (
	shareOfStrictest  = 0.80
	shareOfRestOfAll  = 0.15
	shareOfOtherChain = 0.05 // for all of them together
)

const mostLead = 12

// rule is a lead and a budget.
type rule struct{ lead, budget int }

// laxity is the p-value of a sign test on the weakest vote that the rule would commit.
func (r rule) laxity() float64 {
	dissenters := float64((r.budget - r.lead) / 2)
	return distuv.Binomial{N: float64(r.lead) + 2*dissenters + 1, P: 0.5}.CDF(dissenters)
}

// rulesWithin returns the rules to try, the strictest first. It takes two more samples to outvote a dissenter and one
// to replace a blank, so the budgets leave an odd number to spare.
func rulesWithin(fewest, most int) []rule {
	var rules []rule
	for lead := 1; lead <= min(most, mostLead); lead++ {
		for _, spare := range []int{1, 3, 5, 7, 11, 15, 23, MostBranches} {
			if next := (rule{lead, min(lead+spare, most)}); next.budget >= fewest && !slices.Contains(rules, next) {
				rules = append(rules, next)
			}
		}
	}
	slices.SortStableFunc(rules, func(a, b rule) int { return cmp.Compare(a.laxity(), b.laxity()) })
	return rules
}

// setsOf returns every set of the models, the largest first.
func setsOf(models int) [][]int {
	var sets [][]int
	for members := uint(1)<<models - 1; members > 0; members-- {
		set := make([]int, 0, bits.OnesCount(members))
		for model := range models {
			if members>>model&1 == 1 {
				set = append(set, model)
			}
		}
		sets = append(sets, set)
	}
	slices.SortStableFunc(sets, func(a, b []int) int { return len(b) - len(a) })
	return sets
}

// chain is the policies of one set of models, the strictest first.
type chain []*candidate

type candidate struct {
	*trial
	risk float64 // its own share
}

// shareOut divides the risk among the chains, of which the first has all the models.
func shareOut(risk float64, chains []chain) {
	total := 0.0
	for i, c := range chains {
		for place, policy := range c {
			switch {
			case i > 0:
				policy.risk = shareOfOtherChain / float64((len(chains)-1)*len(c))
			case place > 0:
				policy.risk = shareOfRestOfAll / float64(len(c)-1)
			default:
				policy.risk = shareOfStrictest
			}
			total += policy.risk
		}
	}
	for _, policy := range slices.Concat(chains...) {
		policy.risk *= risk / total
	}
}

// certify returns the chain's policies whose error rate is shown to be within the limit.
func (c chain) certify(limit float64) []*candidate {
	var passed []*candidate
	risk, mostRisk := 0.0, 0.0
	for _, policy := range c {
		risk, mostRisk = risk+policy.risk, mostRisk+policy.risk
		// The test can end early, after a lucky start. Looking at all the questions as well only makes it stricter.
		if policy.wrongShare() <= limit && refutes(policy.outcomes, limit, risk, mostRisk) {
			passed = append(passed, policy)
		} else {
			risk = 0
		}
	}
	return passed
}

// lowestLimit returns the least limit up to high that passes, to within a hundredth of a percent. High is taken to pass.
func lowestLimit(high float64, passes func(limit float64) bool) float64 {
	for low := 0.0; high-low > 1e-4; {
		if middle := (low + high) / 2; passes(middle) {
			high = middle
		} else {
			low = middle
		}
	}
	return high
}
