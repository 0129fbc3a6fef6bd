package gateway

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"path"
	"slices"

	"github.com/go-json-experiment/json"

	"github.com/merge-arbiter/arbiterd/internal/config"
	"github.com/merge-arbiter/arbiterd/internal/gateway/protocol"
	"github.com/merge-arbiter/arbiterd/internal/gateway/tools"
	"github.com/merge-arbiter/arbiterd/internal/gateway/vote"
	"github.com/merge-arbiter/arbiterd/internal/holds"
	"github.com/merge-arbiter/arbiterd/internal/metrics"
	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

// keyHeaders tell one caller from another.
var keyHeaders = append([]string{TokenHeader}, protocol.KeyHeaders...)

// caller says who sent the request, to which workflow and in which protocol. It has their keys.
func (t *turn) caller() string {
	caller := fmt.Sprintf("%s %q %q", path.Base(t.path), t.name, t.request.URL.RawQuery)
	for _, name := range keyHeaders {
		if values := t.request.Header[name]; values != nil {
			caller += fmt.Sprintf(" %s %q", name, values)
		}
	}
	return caller
}

// findHold sets the turn's hold, if its request already has one or answers the question of one.
func (t *turn) findHold() (err error) {
	if t.hold, err = t.answeredInChat(); t.hold != nil || err != nil {
		return err
	}
	// After a vote the outline is not asked, since the store may have forgotten it before the hold.
	if t.first == nil {
		if mayHave, err := t.daemon.Desk.MayHaveHeld(t.ctx, holds.Outline(t.name, t.runID, t.body)); !mayHave {
			return err
		}
		if err := t.memory.Grow(2 * len(t.raw)); err != nil {
			return err
		}
		defer t.memory.Shrink(2 * len(t.raw))
	}
	request, err := t.daemon.Desk.RequestHash(t.ctx, t.caller(), t.runID, t.body)
	if err == nil {
		t.hold, err = t.daemon.Desk.Find(t.ctx, request)
	}
	return err
}

// earlierHold decides a turn that has a hold from before, so that no retry can vote until it passes.
func (t *turn) earlierHold() (_ vote.Outcome, isDecided bool) {
	if err := t.findHold(); err != nil {
		return t.storeFailed(err), true
	}
	return vote.Outcome{Kind: metrics.Repeated}, t.hold != nil
}

// keepHold stores the hold that a vote has ended in. A vote that commits yields to any hold that an equal request
// got while it ran.
func (t *turn) keepHold(outcome vote.Outcome) vote.Outcome {
	switch {
	case outcome.Kind == metrics.Committed:
		if earlier, isDecided := t.earlierHold(); isDecided {
			return earlier
		}
	case outcome.Hold != nil:
		if err := t.openHold(outcome.Hold, outcome.Flaw); err != nil {
			return t.storeFailed(err)
		}
		outcome.Hold = t.hold
	}
	return outcome
}

// openHold completes the record that a vote has begun, and stores it.
func (t *turn) openHold(r *holds.Record, flaw string) error {
	ctx := context.WithoutCancel(t.ctx) // A caller that hangs up on the verdict must not get a new vote by it.
	caller := t.caller()
	request, err := t.daemon.Desk.RequestHash(ctx, caller, t.runID, t.body)
	if err != nil {
		return err
	}
	if r.Caller, err = t.daemon.Desk.Hash(ctx, []byte(caller)); err != nil {
		return err
	}
	r.ID, r.Workflow, r.RunID, r.Streamed = holds.NewID(request), t.name, t.runID, t.asked.Streamed
	r.Entry, r.Settings, r.Explanation = t.workflow.Entry, t.workflow.Digest, explanation(r.Hold, flaw)
	if t.workflow.OnHold == config.Ask {
		r.Question, r.Shown = question(r.Hold, t.workflow.Tools.UserVouches())
	}
	t.hold, err = t.daemon.Desk.Open(ctx, r, holds.Outline(t.name, t.runID, t.body))
	if t.hold == r && t.workflow.Notify != nil {
		t.daemon.Desk.Notify(t.transport(), t.workflow.Notify, r)
	}
	return err
}

// resolveHold returns what the agent gets for the turn's hold, after any wait. It keeps the vote's costs.
func (t *turn) resolveHold(costs vote.Outcome) vote.Outcome {
	if t.hold.Answer == nil && t.workflow.OnHold == config.Wait {
		if ended, isEnded := t.awaitAnswer(); isEnded {
			return ended
		}
	}
	r, outcome := t.hold, vote.Outcome{Branches: costs.Branches, Tokens: costs.Tokens}
	t.agent.holdID = r.ID
	switch {
	case r.Answer == nil:
		outcome.Hold, outcome.Decision = r, &pb.Decision{Verdict: pb.Verdict_VERDICT_ESCALATE, DecisionId: r.DecisionID}
		// These words name the doubtful values, which must not vouch if a framework relays them as a user's.
		if refusal := t.remember(&vote.Reply{Text: cmp.Or(r.Question, r.Explanation)}); refusal != nil {
			return refuse(refusal)
		}
		if r.Question != "" {
			outcome.Reply = t.say(r.Question)
		} else {
			outcome.Problem = heldProblem(r, "this turn was held, and none of its calls was handed on, because "+r.Explanation+".")
		}
	case !r.Answer.Approved:
		outcome.Problem = answeredProblem(r, codeDenied, "this turn was held, and a person denied it. None of its calls was handed on.")
	default:
		outcome.Reply, outcome.Problem = t.claim(r)
	}
	return outcome
}

// claim returns the reply that a person approved, if this turn is the one to get it. Whatever can fail comes before
// the reply is used up.
func (t *turn) claim(r *holds.Record) (*vote.Reply, *protocol.Problem) {
	const approved = "this turn was held and approved, "
	handedOn := answeredProblem(r, codeAnswered, approved+"and its reply has already been handed on. It goes out only once.")
	if r.Delivered {
		return nil, handedOn
	}
	reply := storedReply(r.Replies[*r.Answer.Proposal])
	switch {
	case reply == nil:
		return nil, errStoreDown
	case r.Streamed != t.asked.Streamed:
		return nil, answeredProblem(r, codeBadRequest, approved+fmt.Sprintf("and its reply is kept for a request whose stream is %t. Send it that way.", r.Streamed))
	case !t.agent.canTake(reply):
		return nil, heldProblem(r, approved+"but its reply cannot follow what this stream has sent. Send the request again.")
	}
	if refusal := t.remember(reply); refusal != nil {
		return nil, refusal
	}
	if claimed, err := t.daemon.Desk.Claim(t.ctx, r); err != nil {
		return nil, t.storeFailed(err).Problem
	} else if !claimed {
		return nil, handedOn
	}
	return reply, nil
}

// storedReply returns nil if there is none.
func storedReply(stored []byte) (reply *vote.Reply) {
	if json.Unmarshal(stored, &reply) != nil {
		return nil
	}
	return reply
}

// awaitAnswer keeps the request open while its hold has no answer. It reports an outcome if the turn cannot go on.
func (t *turn) awaitAnswer() (_ vote.Outcome, isEnded bool) {
	if t.first == nil && t.asked.Streamed && t.hold.Streamed {
		leader := &vote.Reply{}
		for _, stored := range slices.Backward(t.hold.Replies) {
			leader = cmp.Or(storedReply(stored), leader)
		}
		if leader.Body == nil {
			t.agent.keepAlive(&leader.Recording)
		}
	}
	// The vote is over, and the wait may be long.
	t.first, t.firstStream = nil, nil
	t.memory.Shrink(max(0, t.memory.held-cap(t.raw)-callBytes))

	ctx, cancel := context.WithTimeout(t.ctx, t.workflow.Wait)
	defer cancel()
	defer context.AfterFunc(t.daemon.Draining, cancel)()
	answered, err := t.daemon.Desk.Await(ctx, t.hold, max(1, t.MaxTurns/4/(t.workflow.Peers+1)))
	switch {
	case t.ctx.Err() != nil || err != nil:
		return t.storeFailed(err), true
	case answered.Answer == nil && t.daemon.Draining.Err() != nil:
		return refuse(unavailable(errShuttingDown.Error())), true
	}
	t.hold = answered
	return vote.Outcome{}, false
}

// withApprovals adds to a conversation what people have said of its earlier holds.
func (t *turn) withApprovals(conversation []tools.Message) ([]tools.Message, error) {
	markAnswers(conversation)
	var calls []tools.Call
	for _, message := range conversation {
		calls = append(calls, t.workflow.Tools.Effects(message.Calls)...)
	}
	targets, err := t.daemon.Desk.ApprovedTargets(t.ctx, t.name, calls)
	for _, target := range targets {
		conversation = append(conversation, tools.Message{Role: tools.Approved, Text: target})
	}
	return conversation, err
}

// storeFailed is the outcome of a turn that needed the store. The store has logged the cause.
func (t *turn) storeFailed(err error) vote.Outcome {
	if t.ctx.Err() != nil {
		return t.cancelled()
	}
	return refuse(cmp.Or(noMemory(err), errStoreDown))
}

func answeredProblem(r *holds.Record, code, words string) *protocol.Problem {
	p := newProblem(http.StatusUnprocessableEntity, code, "%s", words)
	p.Details = protocol.Object{"hold_id": r.ID}
	return p
}

func heldProblem(r *holds.Record, words string) *protocol.Problem {
	p := answeredProblem(r, codeHeld, words)
	p.Details["reason"], p.Details["decision"], p.Details["proposals"] = r.Reason, r.Decision, r.WithoutExcerpts().Proposals
	return p
}
