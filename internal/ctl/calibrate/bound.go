package calibrate

import (
	"math"

	"gonum.org/v1/gonum/stat"
)

// This file tests one policy. Let c and w be the shares of a question's draws that it commits, and commits wrongly.
// Its error rate is E[w]/E[c], so the rate is above a limit just if the mean of limit*c - w is below 0.
// That is one bounded number for each question, which makes the question the unit, however many draws there are.

// gain returns limit*c - w. It is never below limit - 1.
func (o outcome) gain(limit float64) float64 {
	return (limit*float64(o.commits) - float64(o.wrong)) / draws
}

// mostStake keeps some wealth even after a question that is wrong in every draw.
func mostStake(limit float64) float64 { return 0.85 / (1 - limit) }

// refutes tests, at the given risk, the claim that the error rate is above the limit. It is the betting test of
// Waudby-Smith and Ramdas. A gambler stakes part of their wealth on each question's gain. If the claim is true the
// game is against them, so by Ville's inequality their wealth reaches 1/risk with a chance of at most risk.
// That holds for any number of questions, and any stakes that depend only on earlier ones. Here they are sized for
// aim, which is fixed beforehand, so that a greater risk never makes the test harder.
func refutes(outcomes []outcome, limit, risk, aim float64) bool {
	goal, scale := -math.Log(risk), -2*math.Log(aim)/float64(len(outcomes))
	logWealth, squares := 0.0, limit*(1-limit)/4
	for seen, o := range outcomes {
		stake, gain := min(mostStake(limit), math.Sqrt(scale*float64(seen+1)/squares)), o.gain(limit)
		if logWealth += math.Log1p(stake * gain); logWealth >= goal {
			return true
		}
		squares += gain * gain
	}
	return false
}

// questionsToRefute returns about how many questions like these the test needs, or +Inf if no number would do.
func questionsToRefute(outcomes []outcome, limit, risk float64) float64 {
	best, growth := 0.0, make([]float64, len(outcomes))
	for stake := mostStake(limit); stake > 0.01; stake /= 2 {
		for i, o := range outcomes {
			growth[i] = math.Log1p(stake * o.gain(limit))
		}
		best = max(best, stat.Mean(growth, nil))
	}
	return -math.Log(risk) / best
}
