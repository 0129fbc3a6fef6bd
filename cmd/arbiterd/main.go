// Arbiterd decides whether a vote among parallel attempts at a task may be acted on.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/alecthomas/kong"

	"github.com/merge-arbiter/arbiterd/internal/memory"
	"github.com/merge-arbiter/arbiterd/internal/server"
)

const probeTimeout = 5 * time.Second

func main() {
	var f flags
	parser := newParser(&f)
	command, err := parser.Parse(os.Args[1:])
	if err == nil && command.Command() == "health" {
		err = probe(f.AdminListen)
	} else if err == nil {
		err = serve(&f, parser.Model)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "arbiterd:", err)
		os.Exit(1)
	}
}

func probe(adminAddress string) error {
	ctx, cancel := context.WithTimeout(context.Background(), probeTimeout)
	defer cancel()
	if err := server.CheckReady(ctx, adminAddress); err != nil {
		return err
	}
	fmt.Println("ready")
	return nil
}

func serve(f *flags, model *kong.Application) error {
	config, err := f.config()
	if err != nil {
		return err
	}
	log := newLogger(f.LogFormat, f.LogLevel)
	warnOfStrayVariables(log, model)
	memory.TuneCollector(config.MemoryBudget)

	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP)
	// Otherwise the daemon would die with whatever reads its log.
	signal.Ignore(syscall.SIGPIPE)
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, os.Interrupt)
	defer stop()
	context.AfterFunc(ctx, stop) // A second signal ends the process at once.
	return server.Run(ctx, config, log, hangups)
}
