package client

import (
	"context"
	"errors"
	"fmt"
	"slices"

	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

const voteNode = "vote"

var (
	errNoAnswer    = errors.New("no branch gave an answer")
	errNoEndorsers = errors.New("the daemon's COMMIT does not match the branches that were sent")
)

// Answer is one sample of a prompt.
type Answer struct {
	// Value is what the model said. Leave it empty for a call that failed: it keeps its seat and has no vote.
	Value string
	// SampleID is the id of the model's response. Without it the verdict is PROVISIONAL at
	// best. Never make one up: it is how a cached answer is told from a fresh one.
	SampleID string
	// FaultDomain, if set, makes answers that fail together, such as one model's, share a seat.
	FaultDomain string
}

// Result is the outcome of [Client.Vote].
type Result struct {
	// Value is set only on COMMIT, or in shadow mode.
	Value   string
	Verdict pb.Verdict
	// Tally has the greatest support first.
	Tally []Tally
	// Decision is the arbiter's whole answer. Its branch "vote/2" is the answer at index 2.
	Decision *pb.Decision
}

// Tally is the number of seats behind one answer.
type Tally struct {
	Value   string
	Support int
}

// Vote judges plain samples: answers to one prompt, from a model that had no tools.
// On any verdict but COMMIT it returns a [*RefusedError], and a result without a value.
func (c *Client) Vote(ctx context.Context, answers []Answer, rules Rules) (Result, error) {
	if len(answers) == 0 || len(answers) > maxCount {
		return Result{}, fmt.Errorf("arbiter: a vote takes 1 to %d answers, not %d", maxCount, len(answers))
	}
	if err := rules.check(); err != nil {
		return Result{}, fmt.Errorf("arbiter: %w", err)
	}
	node := rules.node(voteNode, c.options.Policy)
	node.Isolation = pb.Isolation_ISOLATION_SEALED
	request := &pb.ArbitrateRequest{MergeNode: voteNode, Nodes: []*pb.Node{node}, Policy: c.options.Policy, Workflow: c.options.Workflow}
	values := make(map[string]string, len(answers))
	for i, answer := range answers {
		id := fmt.Sprintf("%s/%d", voteNode, i)
		values[id] = answer.Value
		request.Branches = append(request.Branches, &pb.Branch{
			Id:          id,
			NodeId:      voteNode,
			Value:       ballot(answer.Value, "", node.GetValueMatch()),
			SampleId:    fit(answer.SampleID, maxIDBytes),
			FaultDomain: fit(answer.FaultDomain, maxIDBytes),
		})
	}

	var response *pb.ArbitrateResponse
	err := c.retry(ctx, func(ctx context.Context) (err error) {
		response, err = c.service.Arbitrate(ctx, request)
		return err
	})
	decision := response.GetDecision()
	result := resultOf(decision, values)

	var winner *pb.Branch
	switch {
	case c.shadowed() && ctx.Err() == nil && !errors.Is(err, ErrClosed):
		c.options.Shadow(decision, err)
		winner, _ = commonest(request.GetBranches(), func(b *pb.Branch) string { return normalize(b.GetValue(), node.GetValueMatch()) })
		err = errNoAnswer
	case err != nil:
		return Result{}, err
	case isCommit(decision):
		winner, _ = commonest(request.GetBranches(), func(b *pb.Branch) string {
			if b.GetValue() != decision.GetValue() || !slices.Contains(decision.GetEndorsers(), b.GetId()) {
				return ""
			}
			return b.GetValue()
		})
		err = errNoEndorsers
	}
	if winner == nil {
		return result, &RefusedError{Node: voteNode, Decision: decision, Err: err}
	}
	result.Value = values[winner.GetId()]
	return result, nil
}

func resultOf(decision *pb.Decision, values map[string]string) Result {
	result := Result{Verdict: decision.GetVerdict(), Decision: decision}
	for _, tally := range decision.GetCount().GetTally() {
		if ids := tally.GetBranchIds(); len(ids) > 0 {
			result.Tally = append(result.Tally, Tally{Value: values[ids[0]], Support: int(tally.GetSupport())})
		}
	}
	return result
}

func isCommit(decision *pb.Decision) bool {
	return decision.GetVerdict() == pb.Verdict_VERDICT_COMMIT
}

func hasFinding(decision *pb.Decision, codes ...pb.FindingCode) bool {
	return slices.ContainsFunc(decision.GetFindings(), func(f *pb.Finding) bool { return slices.Contains(codes, f.GetCode()) })
}
