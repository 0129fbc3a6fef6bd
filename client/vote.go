package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"google.golang.org/protobuf/proto"

	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

const voteNode = "vote"

var (
	errNoAnswer    = errors.New("no branch gave an answer")
	errNoEndorsers = errors.New("the daemon's COMMIT does not match the branches that were sent")
)

// Result is the outcome of [Client.Vote] or [Client.Ask].
type Result struct {
	// Value is set only on COMMIT, or in shadow mode.
	Value string
	// Reply is the sample that Value was taken from, such as the SQL whose rows won the vote.
	Reply   Sample
	Verdict pb.Verdict
	// Tally has the greatest support first.
	Tally []Tally
	// Decision is the arbiter's whole answer. For a vote, its branch "vote/2" is the answer at index 2.
	Decision *pb.Decision
	// Samples is the number of answers given or drawn, failed ones included. Tokens is what they reported using.
	Samples int
	Tokens  int
}

// Tally is the number of seats behind one answer.
type Tally struct {
	Value   string
	Support int
}

// Vote judges plain samples: answers to one prompt, from a model that had no tools.
// On any verdict but COMMIT it returns a [*RefusedError], and a result without a value.
func (c *Client) Vote(ctx context.Context, answers []Answer, rules Rules) (Result, error) {
	switch {
	case len(answers) == 0 || len(answers) > maxCount:
		return Result{}, fmt.Errorf("arbiter: a vote takes 1 to %d answers, not %d", maxCount, len(answers))
	case !fits(runIDOf(ctx), maxIDBytes):
		return Result{}, fmt.Errorf("arbiter: a run's id must be at most %d bytes of UTF-8", maxIDBytes)
	case rules.check() != nil:
		return Result{}, fmt.Errorf("arbiter: %w", rules.check())
	}
	run := c.NewRun(RunOptions{})
	defer run.Close()
	run.id, run.caller = runIDOf(ctx), context.WithoutCancel(ctx)
	n := run.newNode(voteNode, plan{spec: rules.node(voteNode, c.options.Policy)})
	n.spec.Isolation, n.state = pb.Isolation_ISOLATION_SEALED, voting
	for i, answer := range answers {
		if err := n.cast(answer); err != nil {
			return Result{}, fmt.Errorf("arbiter: answer %d: %w", i, err)
		}
	}

	run.mu.Lock()
	defer run.mu.Unlock()
	result, err := n.result(ctx, n.judgeOnce(ctx))
	if n.decision != nil {
		n.endTurn(err)
	}
	result.Reply.Text = cmp.Or(result.Reply.Text, result.Value)
	return result, err
}

// judgeOnce has the node's branches judged in a single call, and repairs nothing.
func (n *node) judgeOnce(ctx context.Context) error {
	request := &pb.ArbitrateRequest{MergeNode: n.id, Nodes: []*pb.Node{n.spec}}
	for _, b := range n.branches {
		request.Branches = append(request.Branches, b.report)
	}
	response, err := n.run.call(ctx, request)
	n.hear(response.GetDecision())
	switch {
	case n.run.client.shadowed() && !isInterrupted(ctx, err):
		n.run.tellShadow(n.decision, err)
		return nil
	case err != nil:
		return err
	case isCommit(n.decision):
		return n.accept(ctx, n.decision)
	}
	return n.refusal(n.decision, n.hopeless())
}

// result sums up a vote or an ask that ended with err.
func (n *node) result(ctx context.Context, err error) (Result, error) {
	if n.run.client.shadowed() && len(n.branches) > 0 && !isInterrupted(ctx, err) {
		if n.winner, err = n.commonestAnswer(), nil; n.winner == nil {
			err = n.refusal(n.decision, errNoAnswer)
		}
	}
	decision := proto.CloneOf(n.decision)
	if errors.Is(err, ErrEqualText) {
		decision = withheld(decision)
	}
	result := Result{Verdict: decision.GetVerdict(), Decision: decision, Samples: len(n.branches), Tokens: n.usage.Tokens}
	for _, tally := range decision.GetCount().GetTally() {
		if voters := n.outcomesOf(tally.GetBranchIds()); len(voters) > 0 {
			result.Tally = append(result.Tally, Tally{Value: voters[0].answer, Support: int(tally.GetSupport())})
		}
	}
	if err == nil {
		result.Value, result.Reply = n.winner.answer, n.winner.branch.samples[0]
	}
	return result, err
}

// commonestAnswer stands in for a verdict in shadow mode. It counts replays too, and discarded branches, since
// all are discarded if the first fails. Spellings are one value if the decision's tally says so.
func (n *node) commonestAnswer() *outcome {
	key := func(o *outcome) string { return normalize(o.ballot, n.spec.GetValueMatch()) }
	joined := map[string]string{}
	for _, tally := range n.decision.GetCount().GetTally() {
		voters := n.outcomesOf(tally.GetBranchIds())
		for _, voter := range voters {
			joined[key(voter)] = key(voters[0])
		}
	}
	return commonest(n.outcomes(func(*Branch) bool { return true }), func(o *outcome) string { return cmp.Or(joined[key(o)], key(o)) })
}

func isCommit(decision *pb.Decision) bool {
	return decision.GetVerdict() == pb.Verdict_VERDICT_COMMIT
}

func hasFinding(decision *pb.Decision, codes ...pb.FindingCode) bool {
	return slices.ContainsFunc(decision.GetFindings(), func(f *pb.Finding) bool { return slices.Contains(codes, f.GetCode()) })
}
