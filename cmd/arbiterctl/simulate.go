package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/merge-arbiter/arbiterd/internal/ctl/decider"
	"github.com/merge-arbiter/arbiterd/internal/ctl/render"
	"github.com/merge-arbiter/arbiterd/internal/ctl/simulate"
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
	open := func() simulate.Stream { return decider.Stock.NewSession() }
	rows, err := simulate.Simulation{Runs: cmd.Runs, Seed: cmd.Seed, Open: open, Progress: progressEvery(10*time.Second, c.err, "runs")}.Run(ctx)
	if breach, ok := errors.AsType[*simulate.Breach](err); ok {
		return reportBreach(c, breach)
	} else if err != nil {
		return err
	}
	var scores []any
	for _, row := range rows {
		scores = append(scores, row.Majority, row.Restart, row.Arbiter)
	}
	return c.printAs(cmd.Output, simulate.Table(rows), scores...)
}

func reportBreach(c *console, breach *simulate.Breach) error {
	request, err := render.JSONLine(render.Proto{Message: breach.Request})
	if err != nil {
		return err
	}
	c.outcome = exitBreach
	fmt.Fprintf(c.err, "arbiterctl: %v\nTo see it again, run arbiterctl simulate --runs 1 --seed %d, or give arbiterctl check this request:\n%s",
		breach, breach.Seed, request)
	return nil
}
