package main

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"text/tabwriter"

	"github.com/merge-arbiter/arbiterd/internal/printable"
)

type counts struct{ runs, heldRuns, turns, votedTurns, heldTurns, calls int }

// tally has a row for each workflow and kind of run, and rows that sum over each of the two.
type tally map[string]*counts

func (t tally) add(r run, outcomes []outcome) {
	workflow, kind := printable.Text(r.Workflow), printable.Text(r.Kind)
	for _, row := range []string{workflow + "\t" + kind, workflow + "\t(all)", "(all)\t" + kind} {
		if t[row] == nil {
			t[row] = &counts{}
		}
		t[row].add(outcomes)
	}
}

func (c *counts) add(outcomes []outcome) {
	heldBefore := c.heldTurns
	for _, o := range outcomes {
		c.turns++
		c.calls += o.calls
		if o.voted {
			c.votedTurns++
		}
		if o.heldFor != "" {
			c.heldTurns++
		}
	}
	if c.runs++; c.heldTurns > heldBefore {
		c.heldRuns++
	}
}

func (t tally) write(out io.Writer) error {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "Workflow\tKind\tRuns\tHeld\tTurns\tVoted\tHeld\tModel calls\tCalls a turn")
	for _, row := range slices.Sorted(maps.Keys(t)) {
		c := t[row]
		fmt.Fprintf(table, "%s\t%d\t%d\t%d\t%d\t%d\t%d\t%.3f\n",
			row, c.runs, c.heldRuns, c.turns, c.votedTurns, c.heldTurns, c.calls, float64(c.calls)/float64(c.turns))
	}
	return table.Flush()
}
