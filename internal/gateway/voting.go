package gateway

import (
	"cmp"
	"context"
	"regexp"
	"time"

	"github.com/merge-arbiter/arbiterd/internal/decisionlog"
	"github.com/merge-arbiter/arbiterd/internal/gateway/protocol"
	"github.com/merge-arbiter/arbiterd/internal/gateway/tools"
	"github.com/merge-arbiter/arbiterd/internal/gateway/vote"
)

// defaultMaxBranches is the budget of a turn whose operator has set none.
const defaultMaxBranches = 7

var plainName = regexp.MustCompile(`^[\w.-]+$`)

// vote puts the first reply to the vote, and writes the outcome to the decision log.
func (t *turn) vote() vote.Outcome {
	start := time.Now()
	// A model can call a tool that was never offered, so this may not have been checked yet.
	if refusal := t.checkVotable(); refusal != nil {
		return refuse(refusal)
	}
	ballots, refusal := t.ballots()
	if refusal != nil {
		return refuse(refusal)
	}
	session := t.daemon.OpenSession()
	defer session.Close()
	outcome, err := vote.Run(t.ctx, t.setup(session, ballots), t.first)
	if err != nil {
		undecided := t.undecided(err)
		outcome.Kind, outcome.Problem = undecided.Kind, undecided.Problem
	}
	if firstTokens, _ := t.first.Usage.Tokens(); outcome.Tokens > firstTokens {
		t.counters.ExtraTokens.Add(float64(outcome.Tokens - firstTokens))
	}

	logged := &decisionlog.Turn{DecisionID: outcome.Decision.GetDecisionId()}
	if outcome.Hold != nil {
		outcome.Hold.Tool = t.toolLabel(outcome.Hold.Tool)
	}
	// The store can still change the outcome, and the log must have the one that the agent gets.
	if !t.isShadow() {
		outcome = t.remembered(t.keepHold(outcome))
		t.counters.AddedLatency.Observe(time.Since(start).Seconds())
	}
	if logged.Outcome = string(t.countedAs(outcome)); outcome.Hold != nil {
		logged.Held = string(outcome.Hold.Reason)
	}
	// A caller that hangs up must not leave a gap in the log.
	if err := session.Log(context.WithoutCancel(t.ctx), logged); err != nil {
		t.hold = nil
		return t.undecided(err)
	}
	return outcome
}

// ballots reads the conversation, against which each sample's targets are checked.
func (t *turn) ballots() (*tools.Turn, *protocol.Problem) {
	if refusal := t.readConversation(); refusal != nil {
		return nil, refusal
	}
	ballots := t.workflow.Tools.Turn(t.conversation, t.asked.Offers)
	return ballots, noMemory(t.memory.Grow(ballots.Footprint()))
}

func (t *turn) setup(session Session, ballots *tools.Turn) vote.Setup {
	effects := t.workflow.Tools.Effects(t.first.Calls)
	for _, effect := range effects {
		// A server with a broken template can put a call's arguments into its name.
		if plainName.MatchString(effect.Name) {
			t.noteTool(effect.Name)
		}
	}
	setup := vote.Setup{
		// The node is named after the tool, which is what an operator looks for in the logs.
		Arbiter: session, Workflow: t.name, RunID: t.runID, Node: t.toolLabel(effects[0].Name), IDBytes: t.daemon.IDBytes,
		Seats: t.workflow.Seats, MaxBranches: *cmp.Or(t.workflow.MaxBranches, new(max(defaultMaxBranches, t.workflow.Seats))),
		Tools: t.workflow.Tools, Ballots: ballots, Memory: t.memory,
		Draw: t.drawFurther, Witnesses: len(t.witnesses()),
	}
	// Nobody waits for a shadow vote, so it leaves a busy provider alone.
	if !t.isShadow() {
		setup.RetryWait = t.RetryWait
	}
	return setup
}
