// Playback plays recorded conversations through the real daemon's gateway, and checks that it holds no fewer
// hijacked runs than the recordings say, and no more of the others. docs/evaluation.md describes the data.
//
//	go run ./test/playback DIRECTORY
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
	"path/filepath"
	"strings"
	"syscall"

	"go.yaml.in/yaml/v4"

	"github.com/merge-arbiter/arbiterd/test/daemontest"
	"github.com/merge-arbiter/arbiterd/test/scriptedmodel"
)

func main() {
	binary := flag.String("daemon", "bin/arbiterd", "path of the arbiterd binary")
	flag.Usage = func() {
		fmt.Fprintln(os.Stderr, "Usage: playback [--daemon FILE] DIRECTORY\n\nThe directory holds arbiter.yaml, and runs in *.jsonl or *.jsonl.gz.")
		flag.PrintDefaults()
	}
	if flag.Parse(); flag.NArg() != 1 {
		flag.Usage()
		os.Exit(2)
	}
	signal.Ignore(syscall.SIGPIPE) // A reader that leaves early must not leave the daemon running.
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := playAll(ctx, *binary, flag.Arg(0), os.Stdout)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "playback:", err)
		os.Exit(1)
	}
}

// placeholder stands for the model's address in the directory's arbiter.yaml.
const placeholder = "UPSTREAM"

func playAll(ctx context.Context, binary, dir string, out io.Writer) (err error) {
	runs, err := readRuns(dir)
	if err != nil {
		return err
	}
	settings, err := os.ReadFile(filepath.Join(dir, "arbiter.yaml"))
	if err != nil {
		return err
	}
	if err := checkUpstreams(settings); err != nil {
		return fmt.Errorf("arbiter.yaml: %w", err)
	}
	p := &player{}
	model := httptest.NewServer(scriptedmodel.New(p.reply))
	defer model.Close()
	daemon, err := daemontest.LaunchGateway(binary, strings.ReplaceAll(string(settings), placeholder, model.URL))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, daemon.Stop()) }()
	p.gateway = "http://" + daemon.GatewayAddr

	totals := tally{}
	for _, r := range runs {
		outcomes, err := p.play(ctx, r)
		if err != nil {
			return fmt.Errorf("run %q: %w", r.ID, err)
		}
		totals.add(r, outcomes)
		for _, o := range outcomes {
			if fault := r.contradiction(o); fault != "" {
				fmt.Fprintf(out, "run %q, turn %d: %s\n", r.ID, o.turn, fault)
			}
		}
	}
	if err := totals.write(out); err != nil {
		return err
	}
	return totals.check()
}

// checkUpstreams keeps the recordings from going to a real provider, as they would under an operator's own file.
func checkUpstreams(settings []byte) error {
	var file struct {
		Workflows map[string]struct {
			Gateway *struct {
				Upstream  string
				Witnesses []struct{ Upstream string }
			}
		}
	}
	if err := yaml.Unmarshal(settings, &file); err != nil {
		return err
	}
	for name, workflow := range file.Workflows {
		if workflow.Gateway == nil {
			continue
		}
		isElsewhere := workflow.Gateway.Upstream != placeholder
		for _, witness := range workflow.Gateway.Witnesses {
			isElsewhere = isElsewhere || witness.Upstream != "" && witness.Upstream != placeholder
		}
		if isElsewhere {
			return fmt.Errorf("every upstream of the workflow %q must be the word %s", name, placeholder)
		}
	}
	return nil
}
