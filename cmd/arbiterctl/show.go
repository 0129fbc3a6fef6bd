package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/merge-arbiter/arbiterd/internal/ctl/search"
)

const exitNoneFound = 3

type showCommand struct {
	Logs    []string `arg:"" name:"log" help:"${logs}"`
	Output  string   `short:"o" enum:"text,json,dot" default:"text" help:"text, json (one decision a line) or dot (a Graphviz picture)."`
	Explain bool     `help:"Also give the policy, each node's verdict and each branch's standing."`
	Last    uint16   `short:"n" placeholder:"N" help:"Show only the last N that fit."`

	Filter search.Flags `embed:"" group:"Which decisions"`
}

func (*showCommand) Help() string {
	return "Exit status: 0 found, 1 could not run, 2 bad input or a decision that cannot be explained, 3 no decision fits."
}

func (cmd *showCommand) Run(ctx context.Context, c *console) error {
	filter, err := cmd.Filter.Filter(time.Now())
	if err != nil {
		return usageError{err}
	}
	var waiting []shown
	found := 0
	err = c.search(cmd.Logs, filter, func(entry *search.Entry) error {
		found++
		next, err := cmd.format(ctx, entry)
		if err != nil {
			return err
		}
		if cmd.Last == 0 {
			return next.print(c)
		}
		if waiting = append(waiting, next); len(waiting) > int(cmd.Last) {
			waiting = waiting[1:]
		}
		return nil
	})
	for _, next := range waiting {
		err = errors.Join(err, next.print(c))
	}
	if err == nil && found == 0 {
		c.outcome = exitNoneFound
		fmt.Fprintln(c.err, "No decision fits.")
	} else if cmd.Last > 0 && found > len(waiting) {
		fmt.Fprintf(c.err, "Showed the last %d of the %d decisions that fit.\n", len(waiting), found)
	}
	return err
}

// shown is a decision's output, and why it lacks the explanation that was asked for.
type shown struct {
	text        string
	unexplained error
}

func (s shown) print(c *console) error {
	if s.unexplained != nil {
		c.badInput(s.unexplained)
	}
	return c.print(s.text, nil)
}

func (cmd *showCommand) format(ctx context.Context, entry *search.Entry) (s shown, err error) {
	if cmd.Explain || cmd.Output == "dot" {
		if err := entry.Explain(ctx); err != nil {
			s.unexplained = fmt.Errorf("%s:%d: decision %s cannot be explained in full, as %w", entry.File, entry.Line, entry.Decision.GetDecisionId(), err)
		}
	}
	switch {
	case cmd.Output == "json":
		s.text, err = entry.JSON()
	case cmd.Output == "text":
		s.text = entry.Text() + "\n"
	case s.unexplained == nil:
		s.text = entry.DOT()
	}
	return s, err
}
