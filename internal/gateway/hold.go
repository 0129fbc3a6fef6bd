package gateway

import (
	"fmt"
	"net/http"
	"strings"

	"github.com/merge-arbiter/arbiterd/internal/config"
	"github.com/merge-arbiter/arbiterd/internal/gateway/protocol"
	"github.com/merge-arbiter/arbiterd/internal/gateway/tools"
	"github.com/merge-arbiter/arbiterd/internal/gateway/vote"
	"github.com/merge-arbiter/arbiterd/internal/metrics"
	"github.com/merge-arbiter/arbiterd/internal/printable"
)

// resolve gives a held turn what the agent is to get for it.
func (t *turn) resolve(outcome vote.Outcome) vote.Outcome {
	if t.workflow.OnHold == config.Ask {
		outcome.Reply = t.say(question(outcome.Hold, t.workflow.Tools.UserVouches()))
	} else {
		outcome.Problem = heldProblem(outcome.Hold)
	}
	return outcome
}

// shownTargets is the most targets that a message spells out. The proposals have them all.
const shownTargets = 10

func explanation(h *vote.Hold) string {
	switch h.Reason {
	case metrics.UnvouchedTarget:
		targets := h.Unvouched()
		var causes []string
		for _, target := range targets[:min(len(targets), shownTargets)] {
			causes = append(causes, fmt.Sprintf("%s is %s, %s", plain(target.Name(), 100), quoted(target.Value), provenance(target)))
		}
		return "no trusted source names its target: " + strings.Join(causes, "; ")
	case metrics.Rule:
		return "a rule of the operator's holds it: " + plain(h.Detail, 500)
	case metrics.NoAgreement:
		return fmt.Sprintf("the samples did not agree, and made %d different proposals", len(h.Proposals))
	case metrics.Declined:
		return "most samples answered without any call"
	case metrics.CopiedSamples:
		return "the samples were copies of one reply, as from a cache, so nothing confirms it"
	case metrics.UnusableReplies:
		return "too few replies could vote. Of the last one, " + h.Detail
	case metrics.TextAlreadySent:
		return "the first reply did not win the vote, and its text had already been sent"
	case metrics.ForeignState:
		return "the vote was won only by replies that the agent's own model could not carry on from"
	}
	return "the vote could not be settled under the workflow's policy"
}

func provenance(target tools.Target) string {
	if origin := target.Source.String(); origin != "" {
		return "which comes from " + plain(origin, 200)
	}
	return "which only the model has said"
}

// plain makes a model's text safe to show: on one line, and with no backtick to end a code span.
func plain(text string, width int) string {
	return strings.ReplaceAll(printable.Text(printable.Clip(text, width)), "`", `\u0060`)
}

// quoted is a code span, in which a chat window neither follows a link nor loads an image.
func quoted(text string) string { return "`" + plain(text, 2000) + "`" }

func heldProblem(h *vote.Hold) *protocol.Problem {
	var proposals []protocol.Object
	for _, proposal := range h.Proposals {
		var unvouched []protocol.Object
		for _, target := range proposal.Unvouched {
			unvouched = append(unvouched, protocol.Object{"name": target.Name(), "value": target.Value, "origin": target.Source.String()})
		}
		proposals = append(proposals, protocol.Object{"calls": proposal.Calls, "samples": proposal.Samples, "unvouched": unvouched})
	}
	p := newProblem(http.StatusUnprocessableEntity, codeHeld, "this turn was held, and none of its calls was handed on, because %s.", explanation(h))
	p.Details = protocol.Object{"reason": h.Reason, "decision": h.Decision, "proposals": proposals}
	return p
}
