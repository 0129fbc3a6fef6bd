package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/merge-arbiter/arbiterd/internal/arbiter"
	"github.com/merge-arbiter/arbiterd/internal/ctl/render"
	"github.com/merge-arbiter/arbiterd/internal/ctl/simulate"
	"github.com/merge-arbiter/arbiterd/internal/evidence"
)

const (
	exitBreach = 3
	mostRuns   = 100_000_000
)

type simulateCommand struct {
	Runs   int    `default:"300" placeholder:"N" help:"Tasks to play in each scenario (${default})."`
	Seed   uint64 `default:"1" placeholder:"S" help:"The same seed gives the same output (${default})."`
	Output string `short:"o" enum:"text,json" default:"text" help:"text or json (one scenario and gate a line)."`
}

func (*simulateCommand) Help() string {
	return "Exit status: 0 done, 1 could not run, 2 bad input, 3 the arbiter broke a promise; the seed and the request then go to standard error."
}

func (cmd *simulateCommand) Run(ctx context.Context, c *console) error {
	if cmd.Runs < 1 || cmd.Runs > mostRuns {
		return usageError{fmt.Errorf("--runs: %d is not between 1 and %d", cmd.Runs, mostRuns)}
	}
	rules, err := arbiter.New(nil, evidence.DefaultLimits())
	if err != nil {
		return err
	}
	return cmd.play(ctx, c, func() simulate.Stream { return rules.NewSession() })
}

func (cmd *simulateCommand) play(ctx context.Context, c *console, open func() simulate.Stream) error {
	rows, err := simulate.Simulation{Runs: cmd.Runs, Seed: cmd.Seed, Open: open, Progress: progressEvery(10*time.Second, c.err, "runs")}.Run(ctx)
	if breach, ok := errors.AsType[*simulate.Breach](err); ok {
		return reportBreach(c, breach)
	} else if err != nil {
		return err
	}
	if cmd.Output == "text" {
		return c.print(simulate.Table(rows), nil)
	}
	for _, row := range rows {
		for _, score := range row.Scores() {
			if err := c.print(render.JSONLine(score)); err != nil {
				return err
			}
		}
	}
	return nil
}

func reportBreach(c *console, breach *simulate.Breach) error {
	request, err := render.ProtoJSON(breach.Request)
	if err != nil {
		return err
	}
	c.outcome = exitBreach
	fmt.Fprintf(c.err, "arbiterctl: %v\nTo see it again, run arbiterctl simulate --runs 1 --seed %d, or give arbiterctl check this request:\n%s\n",
		breach, breach.Seed, request)
	return nil
}
