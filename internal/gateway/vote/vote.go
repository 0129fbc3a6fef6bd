// Package vote puts a model's reply to a vote. It draws further samples for as long as the arbiter asks for them, and
// says what the agent is to get. docs/gateway-reference.md has the rules.
package vote

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/merge-arbiter/arbiterd/internal/gateway/tools"
	"github.com/merge-arbiter/arbiterd/internal/memory"
	"github.com/merge-arbiter/arbiterd/internal/metrics"
	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

// Arbiter is one stream to the arbiter.
type Arbiter interface {
	Apply(context.Context, *pb.ArbitrateStreamRequest) ([]*pb.Decision, error)
}

// Setup is all that a vote needs.
type Setup struct {
	Arbiter               Arbiter
	Workflow, RunID, Node string
	// Seats is how many samples that agree it takes to commit, and MaxBranches is the most that may answer.
	Seats, MaxBranches uint32
	// IDBytes is the arbiter's limit on an id.
	IDBytes int

	Tools   *tools.Settings
	Ballots *tools.Turn
	Memory  memory.Account

	// Draw calls one of the witnesses, which are numbered from 0. It runs side by side with itself.
	Draw      func(ctx context.Context, witness int) *Sample
	Witnesses int
	// RetryWait is the longest that the vote waits for a witness to take calls again.
	RetryWait time.Duration
}

// vote is the state of one. Only the goroutine that runs it changes it.
type vote struct {
	Setup
	first *Sample
	panel *panel
	// samples have each filled a seat, in the order of their arrival.
	samples []*Sample
	// cast has what each branch voted for, at any node.
	cast map[string]ballotOf
	// originals are the ids of the calls, or else the texts, of the samples so far.
	originals map[string]bool
	main      *node
	recounts  int
	// flaw says why the latest sample that was an answer could not vote.
	flaw string
	// noMemory is set if the memory budget kept a sample from voting.
	noMemory error
	report   *pb.StepReport
}

// Run puts a first reply to the vote. No sample is still being drawn when it returns.
//
// The error is the context's, the arbiter's or an *Unanswered. Even then, the outcome says what the vote has cost.
func Run(ctx context.Context, setup Setup, first *Sample) (Outcome, error) {
	v := &vote{
		Setup: setup, first: first, cast: map[string]ballotOf{}, originals: map[string]bool{},
		main: newNode(setup.Node, ""), report: &pb.StepReport{NodeId: setup.Node},
	}
	v.panel = newPanel(ctx, &v.Setup)
	defer v.panel.stop()
	outcome, err := v.run(ctx)

	outcome.Branches = 1 + v.panel.stop()
	outcome.Tokens, _ = first.Usage.Tokens()
	for _, s := range v.samples {
		if tokens, _ := s.Usage.Tokens(); s != first {
			outcome.Tokens += tokens
		}
	}
	// A turn is one step, however many decisions it took. A report changes nothing, so its loss is no error.
	v.report.Tokens, v.report.ModelCalls = outcome.Tokens, uint32(outcome.Branches)
	v.report.Verdict = map[metrics.Outcome]pb.Verdict{metrics.Committed: pb.Verdict_VERDICT_COMMIT, metrics.Held: pb.Verdict_VERDICT_ESCALATE}[outcome.Kind]
	if v.main.decision != nil {
		_, _ = v.Arbiter.Apply(context.WithoutCancel(ctx), &pb.ArbitrateStreamRequest{Reports: []*pb.StepReport{v.report}})
	}
	return outcome, err
}

func (v *vote) run(ctx context.Context) (Outcome, error) {
	message := &pb.ArbitrateStreamRequest{Workflow: v.Workflow, RunId: v.RunID, ReportsSteps: true}
	if v.first.IsAnswer() {
		message.Branches = []*pb.Branch{v.seat(v.first)}
	}
	if v.first.ballot != nil && v.first.ballot.Unvoted {
		return v.checkAlone(ctx, message)
	}
	v.panel.launch(int(min(v.Seats, v.MaxBranches)) - len(v.samples))
	for {
		message.Nodes = v.describe(v.main, len(v.samples)+v.panel.pending)
		if err := v.round(ctx, message); err != nil {
			return Outcome{}, err
		}
		if v.main.hasWinner() {
			return v.conclude(v.main), nil
		}
		recount, err := v.recountSharedStart(ctx)
		if err != nil {
			return Outcome{}, err
		} else if recount != nil && recount.hasWinner() {
			return v.conclude(recount), nil
		}
		// A reply that only reads changes nothing, and the agent will come back with what it has read.
		if reader := v.best(v.samples, (*Sample).onlyReads); reader != nil {
			return Outcome{Kind: metrics.ReadFirst, Reply: reader.AsReply(), Replaced: true, Decision: v.main.decision}, nil
		}
		remedy := v.main.repair()
		if remedy == nil || !v.panel.canDraw() || v.noMemory != nil {
			return v.explain()
		}
		v.discard(remedy.Discard)
		v.panel.launch(int(remedy.Branches))
		message = &pb.ArbitrateStreamRequest{Discard: remedy.Discard}
	}
}

// round sends a message, and then each sample as it arrives, until a value has won or no seat is pending.
func (v *vote) round(ctx context.Context, message *pb.ArbitrateStreamRequest) error {
	for {
		if err := v.ask(ctx, v.main, message, v.panel.pending == 0); err != nil || v.main.hasWinner() || v.panel.pending == 0 {
			return err
		}
		s, err := v.panel.next()
		if err != nil {
			return err
		}
		message = &pb.ArbitrateStreamRequest{Branches: []*pb.Branch{v.seat(s)}}
	}
}

// ask sends a message, and keeps the decision on a node if it gets one. Unless it insists, it gets one only when the
// seats that are pending could not change the verdict.
func (v *vote) ask(ctx context.Context, n *node, message *pb.ArbitrateStreamRequest, insist bool) error {
	if insist {
		message.Decide = []string{n.id}
	}
	decisions, err := v.Arbiter.Apply(ctx, message)
	if err != nil {
		return err
	}
	i := slices.IndexFunc(decisions, func(d *pb.Decision) bool { return d.NodeId == n.id })
	if i < 0 && insist {
		return errors.New("the arbiter gave no decision")
	} else if i < 0 {
		return nil
	}
	n.decision = decisions[i]
	for _, kind := range n.decision.Contamination {
		if !slices.Contains(v.report.Contamination, kind) {
			v.report.Contamination = append(v.report.Contamination, kind)
		}
	}
	return nil
}

// checkAlone decides on a reply whose tools take no vote. The arbiter is asked only so that the turn is on record.
func (v *vote) checkAlone(ctx context.Context, message *pb.ArbitrateStreamRequest) (Outcome, error) {
	message.Nodes = v.describe(v.main, 1)
	message.Nodes[0].MaxFaults, message.Nodes[0].Quorum = new(uint32), &pb.Quorum{Seats: 1}
	if err := v.ask(ctx, v.main, message, true); err != nil {
		return Outcome{}, err
	}
	return v.handOn(v.main, []*Sample{v.first}), nil
}

func (v *vote) discard(branches []string) {
	loss := &pb.Loss{}
	for _, s := range v.samples {
		if tokens, _ := s.Usage.Tokens(); slices.Contains(branches, s.branch) {
			s.discarded, loss.Tokens = true, loss.Tokens+tokens
		}
	}
	if kinds := v.main.decision.Contamination; len(kinds) > 0 && loss.Tokens > 0 {
		loss.Kind = kinds[0]
		v.report.Losses = append(v.report.Losses, loss)
	}
}
