package reviewer

import (
	"fmt"
	"strings"
	"time"

	"github.com/merge-arbiter/arbiterd/internal/ctl/render"
	"github.com/merge-arbiter/arbiterd/internal/holds"
	"github.com/merge-arbiter/arbiterd/internal/printable"
)

// Text shows a hold with each of its calls whole. No text of the hold can start a line or drive the terminal.
func Text(hold holds.Hold) string {
	var text strings.Builder
	line := func(format string, values ...any) {
		text.WriteString(printable.Text(fmt.Sprintf(format, values...)) + "\n")
	}
	line("Hold %s of %s", hold.ID, hold.Workflow)
	if hold.RunID != "" {
		line("  Run %s", hold.RunID)
	}
	line("  Held at %s. %s", hold.Created.Local().Format(time.DateTime), hold.Headline())
	for number, proposal := range hold.Proposals {
		line("  Proposal %d, from %s:", number, render.Count(proposal.Samples, "sample"))
		if len(proposal.Calls) == 0 {
			line("    change nothing for now")
		}
		for _, call := range proposal.Calls {
			line("    %s %s", call.FullName(), call.Arguments)
		}
		if proposal.Rule != "" {
			line("    A rule holds it: %s.", proposal.Rule)
		}
		for _, target := range proposal.Unvouched {
			line("    Check %s: %q, %s.", target.Name, target.Value, target.Provenance())
			if around := target.Excerpt; around.Value != "" {
				line("      %q", around.Before+around.Value+around.After)
			}
		}
		if !proposal.Approvable {
			line("    This cannot be approved, as the model's reply could not be kept.")
		}
	}
	if answer := hold.Answer; answer != nil && answer.Proposal != nil {
		line("  %s approved proposal %d.", answer.By, *answer.Proposal)
	} else if answer != nil {
		line("  %s denied it.", answer.By)
	}
	return text.String()
}
