// Replies plays models' recorded replies through the real daemon's gateway. docs/evaluation.md describes the data and
// gives the results.
//
//	go run ./test/playback/replies resamples FILE SETTINGS
//	go run ./test/playback/replies traffic FILE
package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/merge-arbiter/arbiterd/internal/input/textfile"
	"github.com/merge-arbiter/arbiterd/test/daemontest"
)

type object = map[string]any

func main() {
	binary := flag.String("daemon", "bin/arbiterd", "path of the arbiterd binary")
	draws := flag.Int("draws", 8, "how often each turn of the resamples is drawn")
	flag.Parse()
	signal.Ignore(syscall.SIGPIPE) // A reader that leaves early must not leave the daemon running.
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	var err error
	switch {
	case flag.NArg() == 3 && flag.Arg(0) == "resamples":
		err = playResamples(ctx, *binary, flag.Arg(1), flag.Arg(2), *draws, os.Stdout)
	case flag.NArg() == 2 && flag.Arg(0) == "traffic":
		err = playTraffic(ctx, *binary, flag.Arg(1), os.Stdout)
	default:
		err = errors.New("usage: replies [--daemon FILE] [--draws N] resamples FILE SETTINGS, or replies [--daemon FILE] traffic FILE")
	}
	if stop(); err != nil {
		fmt.Fprintln(os.Stderr, "replies:", err)
		os.Exit(1)
	}
}

// readLines reads a file of JSON Lines, which may be compressed.
func readLines[T any](path string) ([]T, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	source, err := textfile.Gunzip(file)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	decoder := json.NewDecoder(textfile.NewReader(source))
	for lines := []T{}; ; {
		var line T
		switch err := decoder.Decode(&line); {
		case errors.Is(err, io.EOF) && len(lines) > 0:
			return lines, nil
		case err != nil:
			return nil, fmt.Errorf("%s: record %d: %w", path, len(lines)+1, err)
		}
		lines = append(lines, line)
	}
}

// rig is the daemon in front of a model. It takes only the tools from any settings, so no recording can go elsewhere.
type rig struct {
	daemon *daemontest.Daemon
	model  *httptest.Server
}

func startRig(binary string, model http.Handler, toolsByWorkflow map[string]any) (*rig, error) {
	r, workflows := &rig{model: httptest.NewServer(model)}, object{}
	for name, tools := range toolsByWorkflow {
		workflows[name] = object{"gateway": object{"upstream": r.model.URL, "tools": tools}}
	}
	settings, err := json.Marshal(object{"workflows": workflows})
	if err == nil {
		r.daemon, err = daemontest.LaunchGateway(binary, string(settings))
	}
	if err != nil {
		r.model.Close()
	}
	return r, err
}

func (r *rig) stop() error {
	defer r.model.Close()
	return r.daemon.Stop()
}

type answer struct {
	status int
	body   string
	// held is the reason for a hold, and branches the model calls of a voted turn.
	held, branches string
}

// post plays a turn. Each has a run of its own, so that none gets the hold of an earlier one.
func (r *rig) post(ctx context.Context, path, run string, body []byte) (answer, error) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://"+r.daemon.GatewayAddr+path, bytes.NewReader(body))
	if err != nil {
		return answer{}, err
	}
	request.Header = http.Header{"Content-Type": {"application/json"}, "X-Arbiter-Run-Id": {run}}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return answer{}, err
	}
	defer response.Body.Close()
	got, err := io.ReadAll(response.Body)
	label := func(name string) string { return response.Header.Get(name) + response.Trailer.Get(name) }
	return answer{response.StatusCode, string(got), label("X-Arbiter-Held"), label("X-Arbiter-Branches")}, err
}
