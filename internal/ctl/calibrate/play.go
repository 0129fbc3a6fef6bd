package calibrate

import (
	"context"
	"slices"
)

// outcome is how a policy did on one question, over all its draws.
type outcome struct{ commits, wrong uint8 }

// trial is a policy, and how it has done so far.
type trial struct {
	models []int // asked in this order, in turn
	rule
	referee *referee

	outcomes []outcome // by question
	// These are sums over all the draws.
	commits, wrong, branches, tokens float64
}

func (t *trial) votes() float64 { return float64(draws * len(t.outcomes)) }

func (t *trial) commitShare() float64 { return t.commits / t.votes() }

func (t *trial) wrongShare() float64 { return t.wrong / max(1, t.commits) }

// tally is the scratch space of one vote.
type tally struct{ support, right []int } // by value

// play votes on one question in each order of its answers.
func (t *trial) play(ctx context.Context, orders [][][]answer, votes tally) error {
	var result outcome
	for _, answers := range orders {
		clear(votes.support)
		clear(votes.right)
		committed, err := t.vote(ctx, answers, votes)
		if err != nil {
			return err
		} else if !committed {
			continue
		}
		result.commits++
		// As in evaluate, a commit is wrong unless more than half of its endorsers are right.
		if winner := slices.Index(votes.support, slices.Max(votes.support)); 2*votes.right[winner] <= votes.support[winner] {
			result.wrong++
		}
	}
	t.add(result)
	return nil
}

func (t *trial) add(o outcome) {
	t.outcomes, t.commits, t.wrong = append(t.outcomes, o), t.commits+float64(o.commits), t.wrong+float64(o.wrong)
}

// vote draws what the arbiter asks for, until it commits or gives up.
func (t *trial) vote(ctx context.Context, answers [][]answer, votes tally) (committed bool, err error) {
	at, turn, round := t.referee.start, 0, 0
	for more := t.referee.first; ; at, more = at.resumed, at.more {
		t.branches += float64(more)
		for range more {
			a := &answers[t.models[turn]][round]
			if turn++; turn == len(t.models) {
				turn, round = 0, round+1
			}
			if t.tokens += a.tokens; a.value == noValue {
				at = t.referee.add(at, blank)
				continue
			}
			at = t.referee.add(at, votes.support[a.value])
			if votes.support[a.value]++; a.correct {
				votes.right[a.value]++
			}
		}
		if !at.judged {
			err = t.referee.judge(ctx, at)
		}
		if err != nil || at.more == 0 {
			return at.commit, err
		}
	}
}
