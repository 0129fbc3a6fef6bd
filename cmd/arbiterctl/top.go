package main

import (
	"errors"
	"time"

	"github.com/merge-arbiter/arbiterd/internal/ctl/search"
)

type topCommand struct {
	Logs   []string `arg:"" name:"log" help:"${logs}"`
	Output string   `short:"o" enum:"text,json" default:"text" help:"text or json."`
	Limit  int      `short:"n" default:"5" placeholder:"N" help:"Names to list of each kind (${default})."`

	Filter search.Flags `embed:"" group:"Which decisions"`
}

func (*topCommand) Help() string {
	return "It ranks the refusals, unless a flag asks for a verdict, a finding, a contamination or overturned commits. " +
		"Exit status: 0 done, 1 could not run, 2 bad input."
}

func (cmd *topCommand) Run(c *console) error {
	filter, err := cmd.Filter.Filter(time.Now())
	if err != nil {
		return usageError{err}
	} else if cmd.Limit < 1 {
		return usageError{errors.New("--limit: it must be at least 1")}
	}
	top := search.NewTop(filter)
	if err := c.search(cmd.Logs, filter, func(entry *search.Entry) error { top.Add(entry); return nil }); err != nil {
		return err
	}
	report := top.Report(cmd.Limit)
	return c.printAs(cmd.Output, report.String(), report)
}
