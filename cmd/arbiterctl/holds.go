package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/merge-arbiter/arbiterd/internal/ctl/decider"
	"github.com/merge-arbiter/arbiterd/internal/ctl/reviewer"
	"github.com/merge-arbiter/arbiterd/internal/holds"
	"github.com/merge-arbiter/arbiterd/internal/printable"
)

// reviewFlags are those of the commands that call a review listener.
type reviewFlags struct {
	Output     string             `short:"o" enum:"text,json" default:"text" help:"text, or json (one hold a line)."`
	Connection decider.Connection `embed:"" group:"Daemon" set:"addr=The daemon's --review-listen (127.0.0.1:7474), or the review page's URL."`
}

// run prints the holds that a call returns.
func (f reviewFlags) run(c *console, call func(*reviewer.Client) ([]holds.Hold, error)) error {
	connection := f.Connection
	connection.Addr = cmp.Or(connection.Addr, "127.0.0.1:7474")
	if connection.TokenFile == "" {
		return usageError{errors.New("--token-file: name a file with a reviewer's token")}
	}
	if err := connection.Check(); err != nil {
		return usageError{err}
	}
	options, err := connection.Options()
	if err != nil {
		return err
	}
	client, err := reviewer.Connect(connection.Addr, options)
	if err != nil {
		return err
	}
	found, err := call(client)
	if err != nil {
		return err
	}
	if len(found) == 0 {
		fmt.Fprintln(c.err, "No hold is open.")
	}
	for _, hold := range found {
		text := reviewer.Text(hold)
		if f.Output == "json" {
			text = string(printable.JSON(holds.Encode(hold)))
		}
		if err := c.print(text+"\n", nil); err != nil {
			return err
		}
	}
	return nil
}

func alone(hold holds.Hold, err error) ([]holds.Hold, error) { return []holds.Hold{hold}, err }

type holdsCommand struct {
	ID    string      `arg:"" optional:"" help:"Show only this hold, even if it has an answer."`
	Flags reviewFlags `embed:""`
}

func (cmd *holdsCommand) Run(ctx context.Context, c *console) error {
	return cmd.Flags.run(c, func(client *reviewer.Client) ([]holds.Hold, error) {
		if cmd.ID == "" {
			return client.List(ctx)
		}
		return alone(client.Get(ctx, cmd.ID))
	})
}

type approveCommand struct {
	ID       string      `arg:"" help:"The hold."`
	Proposal *int        `placeholder:"N" help:"The proposal to approve, from 0. It is needed if the hold has several."`
	Flags    reviewFlags `embed:""`
}

func (cmd *approveCommand) Run(ctx context.Context, c *console) error {
	return cmd.Flags.run(c, func(client *reviewer.Client) ([]holds.Hold, error) {
		return alone(client.Approve(ctx, cmd.ID, cmd.Proposal))
	})
}

type denyCommand struct {
	ID    string      `arg:"" help:"The hold."`
	Flags reviewFlags `embed:""`
}

func (cmd *denyCommand) Run(ctx context.Context, c *console) error {
	return cmd.Flags.run(c, func(client *reviewer.Client) ([]holds.Hold, error) { return alone(client.Deny(ctx, cmd.ID)) })
}
