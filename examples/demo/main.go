// Demo starts arbiterd on a free port and plays three stories to it, each over a stream.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
	"time"

	"github.com/merge-arbiter/arbiterd/internal/ctl/decider"
	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
	"github.com/merge-arbiter/arbiterd/test/daemontest"
)

func main() {
	binary := flag.String("daemon", "bin/arbiterd", "path of the arbiterd binary")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGPIPE)
	err := run(ctx, *binary, os.Stdout)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, binary string, out io.Writer) (err error) {
	command := exec.Command(binary)
	command.Env = []string{} // The user's ARBITERD_ settings would change the stories.
	daemon, err := daemontest.Launch(command)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, daemon.Stop()) }()
	conn, err := decider.Connection{Addr: daemon.Addr}.Dial()
	if err != nil {
		return err
	}
	defer conn.Close()

	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	fmt.Fprintf(out, "arbiterd is listening on %s. In each story a plain majority vote would pass.\n", daemon.Addr)
	for _, play := range []func(*stage) error{weakAncestor, divergedTree, entangled} {
		stream, err := pb.NewArbiterServiceClient(conn).ArbitrateStream(ctx)
		if err != nil {
			return err
		}
		stage := &stage{stream: stream, out: out}
		if err := play(stage); err != nil {
			return err
		}
		if err := stage.end(); err != nil {
			return err
		}
	}
	fmt.Fprintln(out, "\nTry your own: bin/arbiterctl check examples/requests/smallest.yaml")
	return nil
}
