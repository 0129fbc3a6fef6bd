package gateway

import (
	"fmt"
	"net/http"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"google.golang.org/protobuf/encoding/protojson"

	"github.com/merge-arbiter/arbiterd/internal/gateway/protocol"
	"github.com/merge-arbiter/arbiterd/internal/metrics"
	"github.com/merge-arbiter/arbiterd/internal/printable"
	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

// hold is a turn that did not commit, as a person needs to see it.
type hold struct {
	reason metrics.HoldReason
	tool   string
	// proposals are the distinct values, the leader first.
	proposals []*proposal
	first     *sample
	flaw      string
}

func (v *vote) held(reason metrics.HoldReason, decision *pb.Decision) result {
	h := &hold{reason: reason, first: v.samples[0], flaw: v.flaw, proposals: v.proposals(decision)}
	if effects := v.workflow.Tools.Effects(h.first.reply.Calls); len(effects) > 0 {
		h.tool = effects[0].Name
	}
	if targets := h.unvouched(); len(targets) > 0 {
		h.tool = targets[0].tool
	}
	return result{outcome: metrics.Held, hold: h}
}

// unvouched returns the targets that caused the hold, if any did.
func (h *hold) unvouched() []unvouched {
	if h.reason != metrics.UnvouchedTarget || len(h.proposals) == 0 {
		return nil
	}
	return h.proposals[0].Unvouched
}

// shownTargets is the most targets that a message spells out. The proposals have them all.
const shownTargets = 10

func (h *hold) explanation() string {
	switch h.reason {
	case metrics.UnvouchedTarget:
		targets := h.unvouched()
		var causes []string
		for _, target := range targets[:min(len(targets), shownTargets)] {
			causes = append(causes, fmt.Sprintf("%s is %s, %s", plain(target.Name, 100), quoted(target.Value), target.provenance()))
		}
		return "no trusted source names its target: " + strings.Join(causes, "; ")
	case metrics.NoAgreement:
		return fmt.Sprintf("the samples did not agree, and made %d different proposals", len(h.proposals))
	case metrics.CopiedSamples:
		return "the samples were copies of one reply, as from a cache, so nothing confirms it"
	case metrics.UnusableReplies:
		return "too few replies could vote. Of the last one, " + h.flaw
	case metrics.TextAlreadySent:
		return "the first reply did not win the vote, and its text had already been sent"
	case metrics.ForeignState:
		return "the vote was won only by replies that the agent's own model could not carry on from"
	}
	return "the vote could not be settled under the workflow's policy"
}

func (u unvouched) provenance() string {
	if u.Origin == "" {
		return "which only the model has said"
	}
	return "which comes from " + plain(u.Origin, 100)
}

// plain makes a model's text safe to show: on one line, and with no backtick to end a code span.
func plain(text string, width int) string {
	return strings.ReplaceAll(printable.Text(printable.Clip(text, width)), "`", `\u0060`)
}

// quoted is a code span, in which a chat window neither follows a link nor loads an image.
func quoted(text string) string { return "`" + plain(text, 2000) + "`" }

func (h *hold) problem(decision *pb.Decision) *problem {
	p := newProblem(http.StatusUnprocessableEntity, codeHeld, "this turn was held, and none of its calls was handed on, because %s.", h.explanation())
	// It fails only on text that is not UTF-8, and the evidence had none.
	encoded, _ := protojson.MarshalOptions{UseProtoNames: true}.Marshal(decision)
	p.Details = protocol.Object{"reason": h.reason, "decision": jsontext.Value(encoded), "proposals": h.proposals}
	return p
}
