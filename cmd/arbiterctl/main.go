// Arbiterctl checks requests, searches and replays decision logs, and helps to choose settings. See docs/arbiterctl.md.
package main

import (
	"context"
	"os"

	"github.com/alecthomas/kong"

	"github.com/merge-arbiter/arbiterd/internal/buildinfo"
)

// Each command has a method Run, which may take a context.Context and the *console, and returns an error.
type commands struct {
	Version kong.VersionFlag `help:"Print the version and exit."`

	Check     checkCommand     `cmd:"" help:"Decide the requests in JSON, JSON Lines or YAML files."`
	Show      showCommand      `cmd:"" help:"Find decisions in a decision log, and explain or draw them."`
	Top       topCommand       `cmd:"" help:"Rank the nodes, tools, keys and fault domains behind a decision log's refusals."`
	Replay    replayCommand    `cmd:"" help:"Decide a decision log again, and show the answers that would change."`
	Evaluate  evaluateCommand  `cmd:"" help:"Score policies on labelled requests, beside a plain majority."`
	Tools     toolsCommand     `cmd:"" help:"Print starting gateway settings for the tools in a saved request or an MCP tools/list result."`
	Audit     auditCommand     `cmd:"" help:"Say which turns of recorded conversations the gateway would hold for their targets."`
	Holds     holdsCommand     `cmd:"" help:"Show the turns that the gateway holds for a person's answer."`
	Approve   approveCommand   `cmd:"" help:"Approve a hold, so that its agent gets the call once."`
	Deny      denyCommand      `cmd:"" help:"Deny a hold."`
	Calibrate calibrateCommand `cmd:"" help:"Find the models, lead and budget that commit most often within an error rate."`
	Simulate  simulateCommand  `cmd:"" help:"Play task graphs with a known truth, and compare the arbiter with a majority and with restarts."`
}

func main() {
	os.Exit(run(context.Background(), os.Args[1:], &console{in: os.Stdin, out: os.Stdout, err: os.Stderr}))
}

func run(ctx context.Context, args []string, c *console) int {
	answered := false // by --help or --version
	parser := kong.Must(&commands{},
		kong.Name("arbiterctl"),
		kong.Description("Asks whether a vote among agents' attempts may be acted on."),
		kong.Vars{
			"version": "arbiterctl " + buildinfo.Version,
			"logs":    "A decision log and its rotated files, in any order, or their directory; - is standard input.",
		},
		kong.Writers(c.out, c.err),
		kong.Exit(func(int) { answered = true }),
		kong.BindTo(ctx, (*context.Context)(nil)),
		kong.Bind(c),
	)
	command, err := parser.Parse(args)
	if answered {
		return exitOK
	}
	if err != nil {
		c.badInput(usageError{err})
	} else if err := command.Run(); err != nil {
		c.report(err)
	}
	return c.status()
}
