package gateway

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/merge-arbiter/arbiterd/internal/gateway/protocol"
	"github.com/merge-arbiter/arbiterd/internal/gateway/vote"
)

// say returns a reply of the gateway's own. It carries on from whatever the agent has of the first reply.
// It can be used before the agent's own call too.
func (t *turn) say(text string) *vote.Reply {
	first := cmp.Or(t.first, &vote.Sample{})
	reply := &vote.Reply{Text: text}
	switch {
	case t.firstStream != nil:
		reply.Header = first.Recording.Header
		reply.Add(t.firstStream.Say(text, first.Spoke)...)
	case t.asked.Streamed:
		reply.Add(t.protocol.NewStream(&protocol.Reply{Model: t.asked.Model}).Say(text, false)...)
	default:
		reply.Body = t.protocol.Say(&protocol.Reply{Model: cmp.Or(first.Model, t.asked.Model), Usage: first.Usage}, text)
	}
	return reply
}

// question puts a held turn to the user.
func question(h *vote.Hold, userVouches bool) string {
	var text strings.Builder
	targets := h.Unvouched()
	switch {
	case len(h.Proposals) == 0:
		return "I could not work out the next step reliably, so I have not taken it. Please tell me how to go on."
	case len(targets) > 0 || len(h.Proposals) == 1:
		fmt.Fprintf(&text, "I was about to do this, and have not done it yet:\n\n- %s\n\n", spelled(h.Proposals[0]))
	default:
		text.WriteString("I am not sure which of these to do, and have done none of them yet:\n\n")
		for i, p := range h.Proposals {
			fmt.Fprintf(&text, "%d. %s\n", i+1, spelled(p))
		}
		return text.String() + "\nPlease confirm which one you want."
	}
	if len(targets) == 0 {
		return text.String() + "Please confirm that you want it."
	}
	for _, target := range targets[:min(len(targets), shownTargets)] {
		fmt.Fprintf(&text, "%s is %s, %s.\n", quoted(target.Name()), quoted(target.Value), provenance(target))
	}
	switch {
	case !userVouches:
		text.WriteString("\nNo trusted source names that, so a person in charge has to confirm it.")
	case len(targets) == 1:
		text.WriteString("\nPlease check it. To confirm it, type the value in your reply.")
	default:
		text.WriteString("\nPlease check them. To confirm them, type each value in your reply.")
	}
	return text.String()
}

func spelled(p vote.Proposal) string {
	if len(p.Calls) == 0 {
		return "change nothing for now"
	}
	var calls []string
	for _, call := range p.Calls {
		calls = append(calls, quoted(call.Name+" "+string(call.Arguments)))
	}
	return strings.Join(calls, ", then ")
}
