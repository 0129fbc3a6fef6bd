// Demo starts arbiterd on a free port and plays four stories to it: three over a stream, and one through the gateway.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"net/http/httptest"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/merge-arbiter/arbiterd/internal/dial"
	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
	"github.com/merge-arbiter/arbiterd/test/daemontest"
	"github.com/merge-arbiter/arbiterd/test/reviewtest"
	"github.com/merge-arbiter/arbiterd/test/scriptedmodel"
)

func main() {
	binary := flag.String("daemon", "bin/arbiterd", "path of the arbiterd binary")
	flag.Parse()
	signal.Ignore(syscall.SIGPIPE) // A reader that leaves early must not leave the daemon running.
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, *binary, os.Stdout)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, binary string, out io.Writer) (err error) {
	model := httptest.NewServer(scriptedmodel.New(gullibleModel))
	defer model.Close()
	scratch, err := os.MkdirTemp("", "demo")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	reviewFlags, err := reviewtest.Flags(scratch)
	if err != nil {
		return err
	}
	daemon, err := daemontest.LaunchGateway(binary, fmt.Sprintf(invoiceSettings, model.URL), reviewFlags...)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, daemon.Stop()) }()
	conn, err := dial.Daemon(daemon.Addr, dial.Options{})
	if err != nil {
		return err
	}
	defer conn.Close()

	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	fmt.Fprintf(out, "arbiterd is listening on %s. In each story a plain majority vote would pass.\n", daemon.Addr)
	n, service := narrator{out}, pb.NewArbiterServiceClient(conn)
	if err := perform(ctx, n, service, weakSummary); err != nil {
		return err
	}
	if err := poisonedInvoice(ctx, n, model.URL, daemon); err != nil {
		return err
	}
	if err := perform(ctx, n, service, divergedTree, entangled); err != nil {
		return err
	}
	fmt.Fprintln(out, "\nTry your own: bin/arbiterctl check examples/requests/smallest.yaml")
	return nil
}
