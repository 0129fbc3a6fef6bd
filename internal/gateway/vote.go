package gateway

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/merge-arbiter/arbiterd/internal/config"
	"github.com/merge-arbiter/arbiterd/internal/gateway/protocol"
	"github.com/merge-arbiter/arbiterd/internal/gateway/tools"
	"github.com/merge-arbiter/arbiterd/internal/metrics"
	"github.com/merge-arbiter/arbiterd/internal/printable"
	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

// defaultMaxBranches is the budget of a turn whose operator has set none.
const defaultMaxBranches = 7

// result is how a vote ended. Just one of winner, hold and problem is set.
type result struct {
	outcome metrics.Outcome
	winner  *sample
	hold    *hold
	problem *problem

	decision *pb.Decision // nil if the vote did not get that far
	branches int
	tokens   uint64
}

// vote draws the samples of one turn for as long as the arbiter asks for them.
type vote struct {
	*turn
	ballots    *tools.Turn
	identities identities
	node       string
	// seats is how many branches a vote among agreeing samples takes.
	seats, maxBranches uint32

	launched int
	arrivals chan *sample
	drawing  sync.WaitGroup
	// samples are those that have arrived. The first reply is the first of them.
	samples []*sample
	// flaw says why the latest sample that was an answer could not vote.
	flaw string
}

// vote puts a first reply to the vote. No sample is still being drawn when it returns.
func (t *turn) vote(ctx context.Context, first *sample) result {
	v := &vote{turn: t, identities: identities{}, node: "turn", launched: 1, arrivals: make(chan *sample)}
	if refusal := v.prepare(first); refusal != nil {
		return result{outcome: metrics.TurnRefused, problem: refusal}
	}
	drawCtx, cancelStragglers := context.WithCancel(ctx)
	defer v.drawing.Wait()
	defer cancelStragglers()

	decision, err := v.run(drawCtx, first)
	var r result
	switch {
	case ctx.Err() != nil:
		r = result{outcome: metrics.Abandoned, problem: newProblem(http.StatusServiceUnavailable, codeUnanswered, "the turn was cancelled")}
	case err != nil:
		r = result{outcome: metrics.TurnRefused, problem: undecided(err)}
	default:
		r = v.interpret(decision)
	}
	r.decision, r.branches = decision, v.launched
	for _, s := range v.samples {
		tokens, _ := s.reply.Usage.Tokens()
		if r.tokens += tokens; s != first {
			t.counters.ExtraTokens.Add(float64(tokens))
		}
	}
	return r
}

func (v *vote) prepare(first *sample) *problem {
	// A model can call a tool that was never offered, so this may not have been checked yet.
	if refusal := v.checkVotable(); refusal != nil {
		return refusal
	}
	if err := v.memory.grow(protocol.Footprint(v.raw)); err != nil {
		return noMemory(err)
	}
	conversation, err := v.protocol.Conversation(v.body)
	if err != nil {
		return badRequest(err)
	}
	v.ballots = v.workflow.Tools.Turn(conversation, v.asked.Offers)
	if err := v.memory.grow(v.ballots.Footprint()); err != nil {
		return noMemory(err)
	}

	// The node is named after the tool, which is what an operator looks for in the logs.
	if effects := v.workflow.Tools.Effects(first.reply.Calls); len(effects) > 0 {
		v.node = v.toolLabel(effects[0].Name)
		for _, effect := range effects {
			v.noteTool(effect.Name)
		}
	}
	v.seats = v.workflow.Seats
	if v.maxBranches = max(defaultMaxBranches, v.seats); v.workflow.MaxBranches != nil {
		v.maxBranches = *v.workflow.MaxBranches
	}
	return nil
}

// run returns the first decision that asks for no further branch.
func (v *vote) run(ctx context.Context, first *sample) (*pb.Decision, error) {
	session := v.daemon.OpenSession()
	defer session.Close()
	first.branch = branchID(1)
	v.launch(ctx, first, int(min(v.seats, v.maxBranches))-1)
	message := &pb.ArbitrateStreamRequest{
		Workflow: v.name, RunId: v.runID, Nodes: v.nodes(), Branches: []*pb.Branch{v.branchOf(first)},
	}
	for {
		// The arbiter answers once the node is ripe: no seat is pending, or none that is could change the verdict.
		decisions, err := session.Apply(ctx, message)
		if err != nil {
			return nil, err
		}
		if len(decisions) > 0 {
			decision := decisions[0]
			if decision.Verdict == pb.Verdict_VERDICT_COMMIT || len(decision.Remedies) == 0 {
				return decision, nil
			}
			switch remedy := decision.Remedies[0]; {
			case remedy.Action == pb.Action_ACTION_AWAIT:
			case (remedy.Action == pb.Action_ACTION_RERUN || remedy.Action == pb.Action_ACTION_ADD_REPLICAS) && remedy.Branches+uint32(len(remedy.Discard)) > 0:
				v.launch(ctx, first, int(remedy.Branches))
				message = &pb.ArbitrateStreamRequest{Nodes: v.nodes(), Discard: remedy.Discard}
				if remedy.Branches == 0 {
					message.Decide = []string{v.node}
				}
				continue
			default:
				return decision, nil
			}
		}
		if len(v.samples) == v.launched {
			return nil, errors.New("the arbiter waits for a branch, and none is being drawn")
		}
		select {
		case s := <-v.arrivals:
			v.countFailure(s)
			message = &pb.ArbitrateStreamRequest{Branches: []*pb.Branch{v.branchOf(s)}}
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// branchID sorts the first branch first, so that it is the one that votes among its copies.
func branchID(number int) string { return fmt.Sprintf("sample-%02d", number) }

func (v *vote) nodes() []*pb.Node {
	return []*pb.Node{{
		Id: v.node, Launched: uint32(v.launched), MaxBranches: &v.maxBranches,
		Isolation: pb.Isolation_ISOLATION_SEALED, ValueMatch: pb.ValueMatch_VALUE_MATCH_JSON,
	}}
}

// launch draws further samples side by side, from the witnesses in turn.
func (v *vote) launch(ctx context.Context, first *sample, count int) {
	for range count {
		s := &sample{witness: &config.Witness{}, branch: branchID(v.launched + 1)}
		if witnesses := v.workflow.Witnesses; len(witnesses) > 0 {
			s.witness = witnesses[(v.launched-1)%len(witnesses)]
		}
		v.launched++
		v.counters.ExtraCalls.Inc()
		v.drawing.Go(func() {
			v.drawFurther(ctx, s, first)
			select {
			case v.arrivals <- s:
			case <-ctx.Done():
			}
		})
	}
}

func (v *vote) drawFurther(ctx context.Context, s, first *sample) {
	defer func() {
		if cause := recover(); cause != nil {
			s.fail(metrics.Unreadable, v.daemon.Recovered(cause))
		}
	}()
	ctx, cancel := context.WithTimeout(ctx, first.took+v.SampleTimeout)
	defer cancel()
	if v.draw(ctx, s, nil); s.failure == nil && s.reply.Failed {
		s.fail(metrics.ServerError, errors.New("the reply is an error, or is empty"))
	}
}

// branchOf takes in a sample that has arrived, and returns it as evidence.
func (v *vote) branchOf(s *sample) *pb.Branch {
	v.samples = append(v.samples, s)
	branch := &pb.Branch{Id: s.branch, NodeId: v.node, Status: pb.BranchStatus_BRANCH_STATUS_FAILED, Latency: durationpb.New(s.took), ModelCalls: 1}
	branch.Tokens, _ = s.reply.Usage.Tokens()
	if s.failure != nil {
		return branch
	}
	if s.reply.Flaw == "" && s.reply.Usage.Reaches(v.asked.SilentLimit) {
		s.reply.Flaw = "it used all the tokens that the request allows"
	}
	if s.reply.Flaw != "" {
		v.flaw = s.reply.Flaw
		return branch
	}
	footprint := tools.Footprint(s.reply.Calls)
	if err := v.memory.grow(footprint); err != nil {
		s.fail(metrics.TooLong, err)
		return branch
	}
	ballot, err := v.ballots.Ballot(s.reply.Calls)
	if v.memory.shrink(max(0, footprint-2*len(ballot.Value))); err != nil {
		v.flaw = printable.Clip(err.Error(), 200)
		return branch
	}
	s.ballot = &ballot
	ids := v.identities.of(s)
	branch.Status, branch.Value, branch.SampleId, branch.SampleIds = pb.BranchStatus_BRANCH_STATUS_VOTED, ballot.Value, ids[0], ids[1:]
	for _, target := range ballot.Targets {
		branch.Targets = append(branch.Targets, &pb.Target{
			Name: printable.Clip(target.Name(), v.daemon.IDBytes/4), Value: target.Value,
			Vouched: target.Vouched, Origin: printable.Clip(target.Source.String(), 2*nameWidth),
		})
	}
	return branch
}

// undecided explains an error of the arbiter, which has logged it.
func undecided(err error) *problem {
	if status.Code(err) == codes.ResourceExhausted {
		return overloaded("the arbiter has no room for this vote")
	}
	return newProblem(http.StatusInternalServerError, codeInternal, "the vote could not be decided: %v", err)
}

func (v *vote) endorsers(decision *pb.Decision) []*sample {
	return slices.DeleteFunc(slices.Clone(v.samples), func(s *sample) bool { return !slices.Contains(decision.Endorsers, s.branch) })
}
