package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/merge-arbiter/arbiterd/internal/config/policyflag"
	"github.com/merge-arbiter/arbiterd/internal/ctl/logfile"
	"github.com/merge-arbiter/arbiterd/internal/ctl/replay"
	"github.com/merge-arbiter/arbiterd/internal/input/textfile"
)

type replayCommand struct {
	Logs   []string `arg:"" name:"log" help:"${logs}"`
	Output string   `short:"o" enum:"text,json" default:"text" help:"text or json (one change a line, then the totals)."`

	Policy policyflag.Flags `embed:"" group:"Policy, in place of the logged one"`
}

func (*replayCommand) Help() string {
	return "Exit status: 0 nothing would change, 1 could not run, 2 part of the log could not be replayed, 3 an answer would change."
}

func (cmd *replayCommand) Run(ctx context.Context, c *console) error {
	override, err := policyOverride(cmd.Policy)
	if err != nil {
		return err
	}
	again := replay.New(override)
	for record, err := range c.records(cmd.Logs) {
		if _, badLine := errors.AsType[*textfile.Error](err); badLine {
			c.badInput(err)
		} else if err != nil {
			return err
		} else if err := cmd.replay(ctx, c, again, record); err != nil {
			return err
		}
	}
	if again.Totals.Calls+again.Totals.Streams == 0 {
		// An empty log must not pass for proof that nothing changes.
		c.badInput(errors.New("arbiterctl: the log has no record to replay"))
	}
	if again.Totals.Changed > 0 {
		c.outcome = exitChanged
	}
	return c.printAs(cmd.Output, again.Totals.String(), map[string]replay.Totals{"totals": again.Totals})
}

func (cmd *replayCommand) replay(ctx context.Context, c *console, again *replay.Replay, record logfile.Record) error {
	changes, err := again.Apply(ctx, record.Record)
	if err != nil {
		c.badInput(fmt.Errorf("%s:%d: %w", record.File, record.Line, err))
	}
	for _, change := range changes {
		if err := c.printAs(cmd.Output, change.Text(record.File, record.Line), change.JSON(record.File, record.Line)); err != nil {
			return err
		}
	}
	return nil
}
