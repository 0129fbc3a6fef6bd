package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/merge-arbiter/arbiterd/internal/sample"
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
	copies := sample.NewCopies(voteNode)
	request, err := c.voteRequest(answers, rules, runIDOf(ctx), copies)
	if err != nil {
		return Result{}, fmt.Errorf("arbiter: %w", err)
	}
	response, err := c.arbitrate(ctx, request)
	shadowed := c.shadowed() && ctx.Err() == nil && !errors.Is(err, ErrClosed)
	if err != nil && !shadowed {
		return Result{}, err
	}

	decision, branches := response.GetDecision(), request.GetBranches()
	values := make(map[string]string, len(answers))
	var lastFailure error
	tokens := 0
	for i, answer := range answers {
		values[branches[i].GetId()] = answer.Value
		lastFailure, tokens = cmp.Or(answer.sample().failure(), lastFailure), tokens+max(answer.Tokens, 0)
	}
	result := resultOf(decision, values)
	result.Samples, result.Tokens = len(answers), tokens

	var winner *pb.Branch
	switch {
	case shadowed:
		c.options.Shadow(proto.CloneOf(decision), err)
		winner, _ = commonestValue(branches, request.GetNodes()[0].GetValueMatch(), decision)
		err = errNoAnswer
	case isCommit(decision) && sample.Withholds(copies, decision.GetCount().GetTally()):
		decision, err = withheld(decision), ErrEqualText
		result.Verdict, result.Decision = decision.GetVerdict(), decision
	case isCommit(decision):
		winner, _ = commonest(branches, func(b *pb.Branch) string {
			if b.GetValue() != decision.GetValue() || !slices.Contains(decision.GetEndorsers(), b.GetId()) {
				return ""
			}
			return values[b.GetId()]
		})
		err = errNoEndorsers
	case answersDifferInProse(answers):
		err = ErrProse
	}
	if decision != nil {
		report := &pb.StepReport{NodeId: voteNode, Verdict: decision.GetVerdict(), Contamination: decision.GetContamination(), Tokens: uint64(tokens)}
		for _, branch := range branches {
			report.ModelCalls += branch.GetModelCalls()
		}
		brief, cancel := context.WithTimeout(ctx, reportWait)
		defer cancel()
		c.report(brief, request.GetWorkflow(), request.GetRunId(), report)
	}
	if winner == nil {
		return result, &RefusedError{Node: voteNode, Decision: decision, Err: errors.Join(err, lastFailure)}
	}
	answer := answers[slices.Index(branches, winner)]
	result.Value, result.Reply = answer.Value, answer.sample()
	result.Reply.Text = cmp.Or(answer.Text, answer.Value)
	return result, nil
}

func (c *Client) voteRequest(answers []Answer, rules Rules, runID string, copies *sample.Copies) (*pb.ArbitrateRequest, error) {
	if len(answers) == 0 || len(answers) > maxCount {
		return nil, fmt.Errorf("a vote takes 1 to %d answers, not %d", maxCount, len(answers))
	}
	if !fits(runID, maxIDBytes) {
		return nil, fmt.Errorf("a run's id must be at most %d bytes of UTF-8", maxIDBytes)
	}
	if err := rules.check(); err != nil {
		return nil, err
	}
	node := rules.node(voteNode, c.options.Policy)
	node.Isolation = pb.Isolation_ISOLATION_SEALED
	branches, err := answerBranches(answers, node.GetValueMatch(), copies)
	return &pb.ArbitrateRequest{
		MergeNode: voteNode, Nodes: []*pb.Node{node}, Branches: branches,
		Policy: c.options.Policy, Workflow: c.options.Workflow, RunId: runID, ReportsSteps: true,
	}, err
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
