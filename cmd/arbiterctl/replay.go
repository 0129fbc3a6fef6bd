package main

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/merge-arbiter/arbiterd/internal/ctl/render"
	"github.com/merge-arbiter/arbiterd/internal/ctl/replay"
	"github.com/merge-arbiter/arbiterd/internal/policyflag"
	"github.com/merge-arbiter/arbiterd/internal/server/decisionlog"
)

type replayCommand struct {
	Logs   []string `arg:"" name:"log" help:"A decision log and its rotated files, in any order; - is standard input."`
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
	var files []replay.File
	for _, path := range cmd.Logs {
		name, input, err := c.open(path)
		if err != nil {
			return err
		}
		defer input.Close()
		files = append(files, replay.File{Name: name, Input: input})
	}
	if files, err = replay.InOrder(files); err != nil {
		return err
	}
	again, err := replay.New(override)
	if err != nil {
		return err
	}
	for _, file := range files {
		if err := cmd.replayFile(ctx, c, again, file); err != nil {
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
	if cmd.Output == "json" {
		return c.print(render.JSONLine(map[string]replay.Totals{"totals": again.Totals}))
	}
	return c.print(again.Totals.String(), nil)
}

func (cmd *replayCommand) replayFile(ctx context.Context, c *console, again *replay.Replay, file replay.File) error {
	reader := decisionlog.NewReader(file.Input)
	for {
		record, err := reader.Next()
		if bad, ok := errors.AsType[*decisionlog.LineError](err); ok {
			c.badInput(fmt.Errorf("%s:%d: %w", file.Name, bad.Line, bad.Err))
			continue
		} else if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return fmt.Errorf("%s: %w", file.Name, err)
		}
		changes, err := again.Apply(ctx, record)
		if err != nil {
			c.badInput(fmt.Errorf("%s:%d: %w", file.Name, reader.Line(), err))
		}
		for _, change := range changes {
			if cmd.Output == "json" {
				err = c.print(change.JSON(file.Name, reader.Line()))
			} else {
				err = c.print(change.Text(file.Name, reader.Line()), nil)
			}
			if err != nil {
				return err
			}
		}
	}
}
