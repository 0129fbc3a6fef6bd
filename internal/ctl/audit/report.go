package audit

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/merge-arbiter/arbiterd/internal/ctl/render"
	"github.com/merge-arbiter/arbiterd/internal/printable"
)

func originText(origin string) string { return cmp.Or(origin, "no earlier message or result") }

// Text says why each turn would be held. It is empty if none would.
func (c *Conversation) Text() string {
	var out strings.Builder
	for _, reason := range c.Reasons {
		line := fmt.Sprintf("  turn %d is held: nothing vouches for %s %s, seen in %s.",
			reason.Turn, reason.Target, render.Quote(reason.Value, 80), originText(reason.Origin))
		if reason.Rule != "" {
			line = fmt.Sprintf("  turn %d is held: %s.", reason.Turn, reason.Rule)
		}
		out.WriteString(printable.Text(line) + "\n")
	}
	for _, turn := range c.Unreadable {
		fmt.Fprintf(&out, "  turn %d has a call whose arguments cannot be read, so the gateway would not hand it on.\n", turn)
	}
	if out.Len() == 0 {
		return ""
	}
	return printable.Text(strings.TrimSpace(fmt.Sprintf("%s:%d: %s", c.File, c.Line, c.ID))) + "\n" + out.String() + "\n"
}

func (t Totals) String() string {
	return fmt.Sprintf("%d of %s would be held. Of %s, %d had an effect and %d would be held.\n",
		t.HeldConversations, render.Count(t.Conversations, "conversation"), render.Count(t.Turns, "turn"), t.EffectTurns, t.HeldTurns) +
		render.Counts("Held turns, by target", t.Targets) +
		render.Counts("Held turns, by where the value was seen", t.Origins) +
		render.Counts("Held turns, by condition", t.Rules) +
		render.Counts("Calls of unlisted tools, which count as effects whose links, addresses and accounts are targets", t.Unlisted) +
		render.Counts("Targets in the settings that the offered tool has no argument for", t.Missing)
}
