// Arbiterd decides whether a vote among parallel attempts at a task may be acted on.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/alecthomas/kong"
	"go.uber.org/zap"

	"github.com/merge-arbiter/arbiterd/internal/buildinfo"
	"github.com/merge-arbiter/arbiterd/internal/policyflag"
	"github.com/merge-arbiter/arbiterd/internal/server"
)

func main() {
	var cli struct {
		Listen      string           `default:"127.0.0.1:7470" help:"Address of the gRPC API: HOST:PORT or unix:///PATH."`
		AdminListen string           `default:"127.0.0.1:7471" help:"Address of the probes."`
		Policy      policyflag.Flags `embed:""`
		Version     kong.VersionFlag `env:"-" help:"Print the version."`
	}
	command := kong.Parse(&cli, kong.Name("arbiterd"), kong.DefaultEnvars("ARBITERD"), kong.Vars{"version": buildinfo.Version})
	policy, err := cli.Policy.Policy()
	command.FatalIfErrorf(err)
	log, err := zap.NewProduction()
	command.FatalIfErrorf(err)
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, os.Interrupt)
	defer stop()
	command.FatalIfErrorf(server.Run(ctx, cli.Listen, cli.AdminListen, policy, log))
}
