package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/merge-arbiter/arbiterd/internal/config/policyflag"
	"github.com/merge-arbiter/arbiterd/internal/ctl/calibrate"
	"github.com/merge-arbiter/arbiterd/internal/ctl/calibrate/samples"
	"github.com/merge-arbiter/arbiterd/internal/input/textfile"
	"github.com/merge-arbiter/arbiterd/internal/printable"
	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

const exitNotCertified = 3

type calibrateCommand struct {
	Samples     string   `arg:"" help:"JSON Lines or CSV, gzipped or not, with question, model, value, correct and optionally tokens; - is standard input."`
	MaxError    float64  `default:"0.05" placeholder:"SHARE" help:"The share of commits that may be wrong (${default})."`
	Confidence  float64  `default:"0.9" placeholder:"SHARE" help:"How sure the bound must be (${default})."`
	MaxBranches int      `default:"8" placeholder:"N" help:"The most samples to draw for one question (${default})."`
	Models      []string `placeholder:"NAME" help:"The models to choose from, in the order in which to ask them (all, by name)."`
	ValueMatch  string   `default:"exact" placeholder:"MATCH" help:"exact (the default), text, answer or json."`
	MaxFaults   int      `default:"1" placeholder:"F" help:"Faulty seats tolerated in each vote (${default})."`
	Workflow    string   `default:"default" placeholder:"NAME" help:"The workflow to name in the lines for the operator's file."`
	Plot        string   `placeholder:"FILE" help:"Draw wrong commits against commits, in a .svg, .png or .pdf file."`
	Output      string   `short:"o" enum:"text,json" default:"text" help:"text or json."`
}

func (*calibrateCommand) Help() string {
	return "It calls no model. Exit status: 0 a policy is certified, 1 could not run, 2 bad input, 3 no policy can be certified."
}

func (cmd *calibrateCommand) Run(ctx context.Context, c *console) error {
	options, err := cmd.options()
	if err != nil {
		return usageError{err}
	}
	options.Progress = progressEvery(2*time.Second, c.err, "questions")
	name, input, err := c.open(cmd.Samples)
	if err != nil {
		return err
	}
	defer input.Close()
	read, err := samples.Read(name, input)
	if err != nil {
		return err
	}
	result, err := calibrate.Run(ctx, read, options)
	if err != nil {
		return textfile.In(name, err)
	}
	if !result.Certified {
		if c.outcome = exitNotCertified; cmd.Output == "json" {
			fmt.Fprintln(c.err, printable.Text(result.Refusal()))
		}
	}
	if err := c.printAs(cmd.Output, result.Text(cmd.Workflow), result); err != nil || cmd.Plot == "" {
		return err
	}
	picture, err := result.Plot(cmd.plotFormat())
	if err != nil {
		return err
	}
	return os.WriteFile(cmd.Plot, picture, 0o644)
}

func (cmd *calibrateCommand) plotFormat() string {
	return strings.ToLower(strings.TrimPrefix(filepath.Ext(cmd.Plot), "."))
}

func (cmd *calibrateCommand) options() (calibrate.Options, error) {
	policy, err := policyflag.Flags{ValueMatch: cmd.ValueMatch}.Policy()
	if err == nil && cmd.Plot != "" && !slices.Contains(calibrate.PlotFormats, cmd.plotFormat()) {
		err = fmt.Errorf("--plot: the file's name must end in one of .%s", strings.Join(calibrate.PlotFormats, ", ."))
	}
	options := calibrate.Options{
		MaxError: cmd.MaxError, Confidence: cmd.Confidence, MaxBranches: cmd.MaxBranches, MaxFaults: cmd.MaxFaults,
		ValueMatch: cmp.Or(policy.GetValueMatch(), pb.ValueMatch_VALUE_MATCH_EXACT), Models: cmd.Models,
	}
	return options, cmp.Or(err, options.Check())
}
