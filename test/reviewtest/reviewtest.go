// Package reviewtest plays the person who answers a daemon's holds, in tests and the demo.
package reviewtest

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/merge-arbiter/arbiterd/internal/ctl/reviewer"
	"github.com/merge-arbiter/arbiterd/internal/dial"
	"github.com/merge-arbiter/arbiterd/internal/holds"
	"github.com/merge-arbiter/arbiterd/test/daemontest"
)

// The tokens of two reviewers. Dana may answer any hold, and Lee only those of the workflow "other".
const (
	Dana = "danas-token"
	Lee  = "lees-token"
)

// Flags writes a token file into a directory, and returns the flags for a review listener on a free port.
func Flags(dir string) ([]string, error) {
	file, tokens := filepath.Join(dir, "reviewers"), Dana+" name=dana\n"+Lee+" name=lee workflows=other\n"
	return []string{"--review-listen", "127.0.0.1:0", "--review-token-file", file}, os.WriteFile(file, []byte(tokens), 0o600)
}

// Client returns Dana's client of a daemon that was started with Flags.
func Client(d *daemontest.Daemon) *reviewer.Client {
	client, _ := reviewer.Connect(d.ReviewAddr, dial.Options{Token: Dana}) // The address is local.
	return client
}

// AwaitHold returns the newest open hold, as soon as there is one.
func AwaitHold(ctx context.Context, d *daemontest.Daemon) (holds.Hold, error) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	for ; ; time.Sleep(10 * time.Millisecond) {
		if open, err := Client(d).List(ctx); err != nil {
			return holds.Hold{}, fmt.Errorf("waiting for a hold: %w", err)
		} else if len(open) > 0 {
			return open[len(open)-1], nil
		}
	}
}
