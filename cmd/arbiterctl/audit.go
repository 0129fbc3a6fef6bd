package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/merge-arbiter/arbiterd/internal/config"
	"github.com/merge-arbiter/arbiterd/internal/ctl/audit"
	"github.com/merge-arbiter/arbiterd/internal/ctl/render"
	"github.com/merge-arbiter/arbiterd/internal/gateway/protocol/known"
	"github.com/merge-arbiter/arbiterd/internal/gateway/tools"
	"github.com/merge-arbiter/arbiterd/internal/input/textfile"
)

type auditCommand struct {
	Files    []string `arg:"" name:"conversations" help:"Saved model requests, one a line, gzipped or not; - is standard input."`
	Config   string   `required:"" placeholder:"FILE" help:"The operator's file, as for arbiterd."`
	Workflow string   `placeholder:"NAME" help:"The workflow whose tool settings apply. It may be left out if the file has one gateway."`
	Output   string   `short:"o" enum:"text,json" default:"text" help:"text or json (one conversation a line, then the totals)."`
}

func (*auditCommand) Help() string {
	return "It calls no model. Exit status: 0 done, whether or not turns would be held, 1 could not run, 2 bad input."
}

func (cmd *auditCommand) Run(ctx context.Context, c *console) error {
	toolSettings, err := cmd.toolSettings()
	if err != nil {
		return err
	}
	auditor := audit.New(toolSettings)
	for file, value := range c.values(cmd.Files) {
		for _, request := range known.SavedRequests(value.JSON) {
			result, err := auditor.Add(ctx, request)
			if err != nil {
				c.badInput(&textfile.Error{File: file, Line: value.Line, Cause: "not a saved request: " + err.Error()})
				continue
			}
			result.File, result.Line = file, value.Line
			if err := c.printAs(cmd.Output, result.Text(), result); err != nil {
				return err
			}
		}
	}
	if auditor.Totals.Turns == 0 {
		// An empty file must not pass for proof that nothing is held.
		c.badInput(errors.New("arbiterctl: there is no conversation with a reply of the model to audit"))
		return nil
	}
	return c.printAs(cmd.Output, auditor.Totals.String(), map[string]audit.Totals{"totals": auditor.Totals})
}

func (cmd *auditCommand) toolSettings() (*tools.Settings, error) {
	file, err := config.Load(cmd.Config)
	if err != nil {
		return nil, err
	}
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(file.Workflows)), func(name string) bool { return file.Workflows[name].Gateway == nil })
	name := cmd.Workflow
	if name == "" && len(names) == 1 {
		name = names[0]
	}
	if workflow := file.Workflow(name); name != "" && workflow != nil && workflow.Gateway != nil {
		return workflow.Gateway.Tools, nil
	}
	if len(names) == 0 {
		return nil, &textfile.Error{File: cmd.Config, Cause: "no workflow has gateway settings"}
	}
	return nil, usageError{fmt.Errorf("--workflow: %q is not one of those with a gateway in %s: %s", name, cmd.Config, render.List(names, 10))}
}
