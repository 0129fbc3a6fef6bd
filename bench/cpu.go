package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync/atomic"
	"time"
)

// cpuPerCall compares the daemon with the empty server by processor time, which a busy machine disturbs far less
// than it does calls a second. The callers' time counts on both sides, as it does in the calls a second.
func (b *bench) cpuPerCall(ctx context.Context) error {
	var servers fleet
	defer servers.stop()
	_, calls, err := b.pair(ctx, &servers, "", "")
	if err != nil {
		return err
	}
	figures, err := b.alternate(b.spent(servers[0], calls[0]), b.spent(servers[1], calls[1]))
	if err != nil {
		return err
	}
	show(fmt.Sprintf("Calls for each second of CPU with %d callers, over the empty server's", callers),
		times(figures[0], figures[1])+" a call", figures[1].over(figures[0]))
	return nil
}

// spent returns a side that gives the nanoseconds of CPU that a call takes, in the server and its callers together.
func (b *bench) spent(server *process, call func() error) func() (float64, error) {
	used := func() (time.Duration, error) {
		serving, errServing := server.cpu()
		calling, errCalling := cpuOf(os.Getpid())
		return serving + calling, errors.Join(errServing, errCalling)
	}
	return func() (float64, error) {
		var calls atomic.Int64
		before, errBefore := used()
		_, err := b.perSecond(func() error { calls.Add(1); return call() })()
		after, errAfter := used()
		return float64(after-before) / float64(calls.Load()), errors.Join(errBefore, err, errAfter)
	}
}
