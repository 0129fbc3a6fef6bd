package main

import (
	"errors"
	"fmt"

	"github.com/merge-arbiter/arbiterd/internal/config"
	"github.com/merge-arbiter/arbiterd/internal/ctl/starter"
	"github.com/merge-arbiter/arbiterd/internal/input/textfile"
)

type toolsCommand struct {
	Files      []string `arg:"" name:"file" help:"Saved model requests or MCP tools/list results, as JSON; - is standard input."`
	Workflow   string   `default:"agent" placeholder:"NAME" help:"The workflow's name, which ends the agent's new base URL (${default})."`
	Upstream   string   `placeholder:"URL" help:"The base URL that the agent uses now."`
	TrustNames bool     `help:"Take a tool named like get_… or search_… for a read. Without this it stays an effect."`
}

func (cmd *toolsCommand) Run(c *console) error {
	draft := starter.Draft{Workflow: cmd.Workflow, Upstream: cmd.Upstream, TrustNames: cmd.TrustNames}
	for file, value := range c.values(cmd.Files) {
		offered, isPage, err := starter.Read(value.JSON)
		if err != nil {
			c.badInput(&textfile.Error{File: file, Line: value.Line, Cause: "not a saved request or a list of tools: " + err.Error()})
		}
		draft.Add(offered, isPage)
	}
	if c.status() != exitOK {
		return nil // Settings with some tools left out would look complete.
	}
	if draft.Empty() {
		c.badInput(errors.New(`arbiterctl: no tool was found; give a request that has "tools", or an MCP tools/list result`))
		return nil
	}
	text := draft.YAML()
	file, err := config.Parse("the settings", []byte(text))
	if err == nil {
		err = file.Resolve(func(string) string { return "" })
	}
	if err != nil {
		return usageError{fmt.Errorf("check --workflow and --upstream, as the daemon would refuse %w", err)}
	}
	return c.print(text, nil)
}
