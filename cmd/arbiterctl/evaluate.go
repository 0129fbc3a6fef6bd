package main

import (
	"context"
	"fmt"

	"github.com/merge-arbiter/arbiterd/internal/config/policyflag"
	"github.com/merge-arbiter/arbiterd/internal/ctl/evaluate"
	"github.com/merge-arbiter/arbiterd/internal/ctl/render"
)

type evaluateCommand struct {
	Files  []string `arg:"" name:"requests" help:"Files of requests; - is standard input."`
	Labels string   `required:"" placeholder:"FILE" help:"JSON Lines with branch_id and correct, for each vote at a merge node."`
	Output string   `short:"o" enum:"text,json" default:"text" help:"text or json (one gate a line)."`

	Policy policyflag.Flags `embed:"" group:"Policy to score beside the requests' own"`
}

func (cmd *evaluateCommand) Run(ctx context.Context, c *console) error {
	override, err := policyOverride(cmd.Policy)
	if err != nil {
		return err
	}
	name, input, err := c.open(cmd.Labels)
	if err != nil {
		return err
	}
	defer input.Close()
	labels, err := evaluate.ReadLabels(name, input)
	if err != nil {
		return err
	}
	evaluation := evaluate.New(labels, override)
	for _, request := range c.requests(cmd.Files) {
		if err := evaluation.Add(ctx, request.Message); err != nil && !c.refused(request, err) {
			return err
		}
	}
	if evaluation.Scores[0].Requests == 0 {
		return nil
	}
	if c.bad > 0 {
		fmt.Fprintf(c.err, "The scores leave out %s.\n", render.Count(c.bad, "bad request"))
	}
	var scores []any
	for _, score := range evaluation.Scores {
		scores = append(scores, score)
	}
	return c.printAs(cmd.Output, evaluate.Table(evaluation.Scores), scores...)
}
