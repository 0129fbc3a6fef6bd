package gateway

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/merge-arbiter/arbiterd/internal/holds"
	"github.com/merge-arbiter/arbiterd/internal/metrics"
	"github.com/merge-arbiter/arbiterd/internal/printable"
)

const (
	// shownTargets is the most targets that an error's message spells out. Its proposals have them all.
	shownTargets = 10
	// longestShown is the most characters of calls, and of doubts about them, that a user can be expected to read.
	longestShown  = 4000
	tooLongToShow = "It is too long to show here in full, so a person in charge has to review it."
)

// explanation finishes the sentence "This turn was held because".
func explanation(h holds.Hold, flaw string) string {
	switch h.Reason {
	case metrics.UnvouchedTarget:
		targets := h.Proposals[0].Unvouched
		var causes []string
		for _, target := range targets[:min(len(targets), shownTargets)] {
			target.Value = printable.Clip(target.Value, 2000)
			causes = append(causes, doubt(target, plain))
		}
		return "no trusted source names its target: " + strings.Join(causes, "; ")
	case metrics.Rule:
		return "a rule of the operator's holds it: " + plain(printable.Clip(h.Proposals[0].Rule, 500))
	case metrics.NoAgreement:
		return fmt.Sprintf("the samples did not agree, and made %d different proposals", len(h.Proposals))
	case metrics.Declined:
		return "most samples answered without any call"
	case metrics.CopiedSamples:
		return "the samples were copies of one reply, as from a cache, so nothing confirms it"
	case metrics.UnusableReplies:
		return "too few replies could vote. Of the last one, " + flaw
	case metrics.TextAlreadySent:
		return "the first reply did not win the vote, and its text had already been sent"
	case metrics.ForeignState:
		return "the vote was won only by replies that the agent's own model could not carry on from"
	}
	return "the vote could not be settled under the workflow's policy"
}

func doubt(target holds.Unvouched, showName func(string) string) string {
	return showName(printable.Clip(target.Name, 100)) + " is " + quoted(target.Value) + ", " + plain(printable.Clip(target.Provenance(), 250))
}

// plain makes a model's text safe to show: on one line, and with no backtick to end a code span.
func plain(text string) string { return strings.ReplaceAll(printable.Text(text), "`", `\u0060`) }

// quoted is a code span, in which a chat window neither follows a link nor loads an image.
func quoted(text string) string { return "`" + plain(text) + "`" }

// question puts a hold to the agent's user. They may approve any of the first proposals, as many as it shows them.
func question(h holds.Hold, userVouches bool) (text string, shown int) {
	proposals := h.Proposals
	if len(proposals) > 1 && (h.Reason == metrics.UnvouchedTarget || h.Reason == metrics.Rule) {
		proposals = proposals[:1] // It won the vote.
	}
	calls := listed(proposals)
	const afterReview = " Once they have, reply \"yes\"."
	switch {
	case len(proposals) == 0:
		text = "I could not work out the next step reliably, so I have not taken it. Please tell me how to go on."
	case utf8.RuneCountInString(calls) > longestShown:
		text = "I was about to take a step that needs approval, and have not taken it. " + tooLongToShow + afterReview
	case !userVouches:
		text = calls + "\nBefore I go on, a person in charge has to approve it." + afterReview
	case len(proposals) > 1:
		text, shown = calls+"\nPlease reply with only the number of the one that you want, or with \"no\".", len(proposals)
	case soleDoubt(proposals[0]) != "":
		text, shown = calls+"\nPlease check it. To confirm it, reply with only \"yes\", or type the value and nothing else.", 1
	default:
		text, shown = calls+"\nPlease check it. To confirm it, reply with only \"yes\".", 1
	}
	return text + "\n\n" + questionMark + h.ID + ")", shown
}

// listed shows each call whole, with what is doubtful about it.
func listed(proposals []holds.Proposal) string {
	var text strings.Builder
	if len(proposals) == 1 {
		text.WriteString("I was about to do this, and have not done it yet:\n\n")
	} else {
		text.WriteString("I am not sure which of these to do, and have done none of them yet:\n\n")
	}
	for i, p := range proposals {
		var calls []string
		for _, call := range p.Calls {
			calls = append(calls, quoted(call.FullName()+" "+string(call.Arguments)))
		}
		if len(calls) == 0 {
			calls = []string{"change nothing for now"}
		}
		bullet := "-"
		if len(proposals) > 1 {
			bullet = fmt.Sprint(i+1, ".")
		}
		fmt.Fprintf(&text, "%s %s\n", bullet, strings.Join(calls, ", then "))
		if p.Rule != "" {
			fmt.Fprintf(&text, "   - A rule holds it: %s.\n", plain(p.Rule))
		}
		for _, target := range p.Unvouched {
			fmt.Fprintf(&text, "   - %s.\n", doubt(target, quoted))
		}
	}
	return text.String()
}

// soleDoubt returns a proposal's doubtful value, if it has just one.
func soleDoubt(p holds.Proposal) (value string) {
	for _, target := range p.Unvouched {
		if value != "" && value != target.Value {
			return ""
		}
		value = target.Value
	}
	return value
}
