package replay

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/merge-arbiter/arbiterd/internal/ctl/render"
	"github.com/merge-arbiter/arbiterd/internal/printable"
)

// Text describes the change for a person.
func (c Change) Text(file string, line int) string {
	head := fmt.Sprintf("%s:%d: %s: %s -> %s", file, line, c.After.GetNodeId(), render.Outcome(c.Before), render.Outcome(c.After))
	if reasons := render.Reasons(c.After); len(reasons) > 0 {
		head += " (" + strings.Join(reasons, ", ") + ")"
	}
	origin := fmt.Sprintf("  %s, workflow %s, decision %s", c.Time.Format(time.RFC3339), cmp.Or(c.Workflow, "unnamed"), c.Before.GetDecisionId())
	if c.RunID != "" {
		origin += ", run " + c.RunID
	}
	text := printable.Text(head) + "\n" + printable.Text(origin) + "\n"
	if len(c.After.GetRaised()) > 0 {
		text += "  " + printable.Text(render.Raised(c.After)) + "\n"
	}
	return text
}

// JSON describes the change for a program.
func (c Change) JSON(file string, line int) map[string]any {
	return map[string]any{
		"file": file, "line": line, "time": c.Time, "workflow": c.Workflow, "run_id": c.RunID,
		"before": render.Proto{Message: c.Before}, "after": render.Proto{Message: c.After},
	}
}

func (t Totals) String() string {
	text := fmt.Sprintf("Replayed %s from %s and %s: %d would change.\n",
		render.Count(t.Decisions, "decision"), render.Count(t.Calls, "call"), render.Count(t.Streams, "stream"), t.Changed)
	for _, transition := range render.Commonest(t.Transitions) {
		text += fmt.Sprintf("%8d  %s\n", t.Transitions[transition], transition)
	}
	if t.Skipped > 0 {
		text += fmt.Sprintf("Skipped %s whose evidence is incomplete or refused.\n", render.Count(t.Skipped, "decision"))
	}
	return text
}
