package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
)

// exchange is a real request, and what its provider answered.
type exchange struct {
	ID, Path    string
	Request     json.RawMessage
	Status      int
	Type, Reply string
}

// playTraffic plays each exchange in a workflow whose tools are all reads, where the gateway should stop nothing.
func playTraffic(ctx context.Context, binary, path string, out io.Writer) (err error) {
	exchanges, err := readLines[exchange](path)
	if err != nil {
		return err
	}
	var playing atomic.Pointer[exchange]
	r, err := startRig(binary, http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		_, _ = io.Copy(io.Discard, request.Body)
		e := playing.Load()
		w.Header().Set("Content-Type", e.Type)
		w.WriteHeader(e.Status)
		fmt.Fprint(w, e.Reply)
	}), object{"reads": object{"*": object{"read": true}}})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, r.stop()) }()

	var stopped, streams, rewritten int
	for i, e := range exchanges {
		if e.Status < http.StatusOK || !strings.HasPrefix(e.Path, "/") {
			return fmt.Errorf(`%s: record %d needs a "path" and a "status"`, path, i+1)
		}
		playing.Store(&e)
		a, err := r.post(ctx, "/reads"+e.Path, fmt.Sprint(i), e.Request)
		switch {
		case err != nil:
			return fmt.Errorf("%s: %w", e.ID, err)
		case a.status != e.Status || strings.Contains(a.body, `"code":"arbiter_`):
			stopped++
			fmt.Fprintf(out, "%q: status %d, %q\n", e.ID, a.status, a.body[max(0, len(a.body)-300):])
		case strings.Contains(e.Type, "event-stream"):
			streams++
		case a.body != e.Reply:
			rewritten++
		}
	}
	fmt.Fprintf(out, "%d of %d exchanges got an error of the gateway's. Of the others, %d were streams, and %d whole replies were rewritten.\n",
		stopped, len(exchanges), streams, rewritten)
	if stopped > 0 {
		return errors.New("the gateway stopped traffic that has no effect")
	}
	return nil
}
