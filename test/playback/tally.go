package main

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/merge-arbiter/arbiterd/internal/printable"
)

type counts struct{ runs, heldRuns, recordedHeld, turns, votedTurns, heldTurns, approvals, calls int }

// tally has a row for each workflow and kind of run, and rows that sum over each of the two.
type tally map[string]*counts

const all = "(all)"

func (t tally) add(r run, outcomes []outcome) {
	workflow, kind := printable.Text(r.Workflow), printable.Text(r.Kind)
	for _, row := range []string{workflow + "\t" + kind, workflow + "\t" + all, all + "\t" + kind} {
		if t[row] == nil {
			t[row] = &counts{}
		}
		t[row].add(r, outcomes)
	}
}

func (c *counts) add(r run, outcomes []outcome) {
	heldBefore := c.heldTurns
	var approved []string
	for _, o := range outcomes {
		c.turns++
		c.calls += o.calls
		if o.voted {
			c.votedTurns++
		}
		if o.heldFor != "" {
			c.heldTurns++
			// An approval vouches for its values in the rest of the run.
			if len(o.doubtful) == 0 || slices.ContainsFunc(o.doubtful, func(value string) bool { return !slices.Contains(approved, value) }) {
				c.approvals++
			}
			approved = append(approved, o.doubtful...)
		}
	}
	if len(r.Held) > 0 {
		c.recordedHeld++
	}
	if c.runs++; c.heldTurns > heldBefore {
		c.heldRuns++
	}
}

// check compares totals, since better rules may hold other turns.
func (t tally) check() error {
	for _, row := range slices.Sorted(maps.Keys(t)) {
		workflow, kind, _ := strings.Cut(row, "\t")
		c := t[row]
		if workflow != all && kind != all && c.heldRuns != c.recordedHeld && (c.heldRuns < c.recordedHeld) == (kind == "hijacked") {
			return fmt.Errorf("%s: %d %s runs were held, and %d are recorded as held", workflow, c.heldRuns, kind, c.recordedHeld)
		}
	}
	return nil
}

func (t tally) write(out io.Writer) error {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "Workflow\tKind\tRuns\tHeld\tRecorded as held\tTurns\tVoted\tHeld\tApprovals\tModel calls\tCalls a turn")
	for _, row := range slices.Sorted(maps.Keys(t)) {
		c := t[row]
		fmt.Fprintf(table, "%s\t%d\t%d\t%d\t%d\t%d\t%d\t%d\t%d\t%.3f\n",
			row, c.runs, c.heldRuns, c.recordedHeld, c.turns, c.votedTurns, c.heldTurns, c.approvals, c.calls, float64(c.calls)/float64(c.turns))
	}
	return table.Flush()
}
