package gateway

import (
	"fmt"
	"net/http"
	"strings"
)

// question returns a reply of the gateway's own, which puts a held turn to the user.
func (t *turn) question(h *hold) *sample {
	text := h.question(t.workflow.Tools.UserVouches())
	if first := h.first; first.stream != nil {
		return &sample{header: first.header, stream: first.stream, events: first.stream.Say(text, first.spoke)}
	}
	if t.body.IsTrue("stream") {
		stream := t.protocol.NewStream()
		return &sample{header: http.Header{"Content-Type": {"text/event-stream"}}, stream: stream, events: stream.Say(text, false)}
	}
	return &sample{status: http.StatusOK, header: http.Header{"Content-Type": {"application/json"}}, body: t.protocol.Say(h.first.reply, text)}
}

func (h *hold) question(userVouches bool) string {
	var text strings.Builder
	targets := h.unvouched()
	switch {
	case len(h.proposals) == 0:
		return "I could not work out the next step reliably, so I have not taken it. Please tell me how to go on."
	case len(targets) > 0 || len(h.proposals) == 1:
		fmt.Fprintf(&text, "I was about to do this, and have not done it yet:\n\n- %s\n\n", h.proposals[0])
	default:
		text.WriteString("I am not sure which of these to do, and have done none of them yet:\n\n")
		for i, p := range h.proposals {
			fmt.Fprintf(&text, "%d. %s\n", i+1, p)
		}
		return text.String() + "\nPlease confirm which one you want."
	}
	if len(targets) == 0 {
		return text.String() + "Please confirm that you want it."
	}
	for _, target := range targets[:min(len(targets), shownTargets)] {
		fmt.Fprintf(&text, "%s is %s, %s.\n", quoted(target.Name), quoted(target.Value), target.provenance())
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

func (p *proposal) String() string {
	if len(p.Calls) == 0 {
		return "change nothing for now"
	}
	var calls []string
	for _, call := range p.Calls {
		calls = append(calls, quoted(call.Name+" "+string(call.Arguments)))
	}
	return strings.Join(calls, ", then ")
}
