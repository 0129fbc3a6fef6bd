package client

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"time"

	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

// Model draws one sample for a prompt. It is called concurrently, and should return when ctx ends.
// A sample without an ID is taken to be fresh, so set the ID if a cache could have answered.
type Model func(ctx context.Context, prompt string) (Sample, error)

// Question is what [Client.Ask] samples. Only Prompt and Models are needed.
type Question struct {
	Prompt string
	// Models are asked in turn. One that fails, panics or times out is a failed branch.
	Models []Model
	// Extract picks the answer out of a reply's text. A blank answer has no vote. The default is the whole text.
	Extract func(text string) string
	// Targets returns whom or what an answer would act on, if anything. See [Target].
	Targets func(answer string) []Target
	// Lead is how many votes the answer must be ahead of the runner-up. It is short for Rules.Quorum.Lead.
	Lead int
	// MaxBranches is the most samples to draw. The default is that of [Step.Budget].
	MaxBranches int
	// Timeout bounds each call of a model. The default is 5 minutes.
	Timeout time.Duration
	// Rules say how the vote is judged. [MatchAnswer] suits short answers.
	Rules Rules
}

// Ask draws samples until the vote on them is settled. It starts with the fewest that could settle it, and then
// draws, side by side, just those that the arbiter asks for. If they cannot settle it within MaxBranches, it
// returns a [*RefusedError] and a result with a tally and a cost, but no value. In shadow mode it draws only the
// first samples, and returns their commonest answer.
func (c *Client) Ask(ctx context.Context, question Question) (Result, error) {
	if err := question.check(); err != nil {
		return Result{}, fmt.Errorf("arbiter: %w", err)
	}
	rules := question.Rules
	if question.Lead > 0 {
		rules.Quorum = &pb.Quorum{Seats: rules.Quorum.GetSeats(), Of: rules.Quorum.GetOf(), Lead: uint32(question.Lead)}
	}
	run := c.NewRun(RunOptions{ID: runIDOf(ctx)})
	defer run.Close()
	step := Voted(run, Step[string]{
		Name: "ask", Do: question.draw, Rules: rules, Budget: question.MaxBranches, Timeout: question.Timeout,
	})
	// Every sample that was drawn is paid for, so each belongs in the tally.
	step.node.hearsAll, step.node.leastReplicas = true, 1
	// An ask has no effects, so a step's function may make one.
	_, err := step.node.commit(context.WithValue(ctx, insideBranch{}, nil))
	run.mu.Lock()
	defer run.mu.Unlock()
	return step.node.result(ctx, err)
}

func (q Question) check() error {
	switch {
	case len(q.Models) == 0 || slices.ContainsFunc(q.Models, func(m Model) bool { return m == nil }):
		return errors.New("the list Question.Models must have a model, and none that is nil")
	case q.Lead < 0 || q.Lead > maxCount:
		return fmt.Errorf("the number Question.Lead must be 0 to %d", maxCount)
	case q.MaxBranches < 0 || q.Timeout < 0:
		return errors.New("neither Question.MaxBranches nor Question.Timeout may be negative")
	}
	return q.Rules.check()
}

func (q Question) draw(ctx context.Context, b *Branch) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, b.node.timeout) // shadow mode puts none on a first branch
	defer cancel()
	reply, err := q.Models[b.Index()%len(q.Models)](ctx, q.Prompt)
	if err != nil {
		return "", err
	}
	reply.ID = cmp.Or(reply.ID, rand.Text())
	if err := b.Record(reply); err != nil {
		return "", err
	}
	answer := reply.Text
	if q.Extract != nil {
		answer = q.Extract(answer)
	}
	if q.Targets != nil {
		for _, target := range q.Targets(answer) {
			b.Target(target)
		}
	}
	return answer, nil
}
