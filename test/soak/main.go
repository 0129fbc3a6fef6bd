// Soak sends a daemon valid, invalid and abandoned work for a while, on loopback, and fails on a wrong
// answer, a crash, resident memory past the cap, or growth in memory or goroutines. It needs Linux.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/merge-arbiter/arbiterd/internal/memory"
	"github.com/merge-arbiter/arbiterd/test/daemontest"
)

const (
	memoryCap = 256 << 20
	// The daemon rests after each round. The first warms it up, and the others are compared with it.
	rounds = 10
	// These allow for the runtime's own caches and a scrape's connection.
	heapSlack      = 2 << 20
	goroutineSlack = 2
)

func main() {
	binary := flag.String("daemon", "bin/arbiterd", "the daemon's binary")
	cases := flag.String("cases", "testdata/cases", "the directory of worked cases")
	duration := flag.Duration("duration", 10*time.Minute, "how long to send traffic")
	seed := flag.Uint64("seed", 1, "the seed of the traffic")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if err := soak(ctx, *binary, *cases, *duration, *seed); err != nil {
		fmt.Fprintln(os.Stderr, "soak failed:", err)
		os.Exit(1)
	}
	fmt.Println("soak passed")
}

func soak(ctx context.Context, binary, cases string, duration time.Duration, seed uint64) error {
	corpus, err := loadCorpus(cases)
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "arbiterd-soak")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	decisionLog := filepath.Join(dir, "decisions.jsonl")
	// The budget is the one that a cgroup with the cap would give. Short timeouts let abandoned work end within a round.
	d, err := daemontest.Launch(exec.Command(binary, "--http-listen=127.0.0.1:0", "--pprof", "--decision-log", decisionLog,
		fmt.Sprint("--memory-budget=", memory.BudgetWithin(memoryCap)),
		"--stream-idle-timeout=10s", "--transfer-timeout=10s", "--max-connection-age=20s"))
	if err != nil {
		return err
	}
	defer d.Kill()
	ctx, stopRotating := context.WithCancel(ctx)
	defer stopRotating()
	go rotate(ctx, d, decisionLog)

	traffic := newTraffic(d, corpus)
	var first reading
	fmt.Println("round  operations  shed  goroutines at rest  heap at rest (MiB)  peak resident (MiB)")
	for round := range uint64(rounds) {
		if err := traffic.run(ctx, duration/rounds, seed+round); err != nil {
			return fmt.Errorf("%w\nthe daemon's log ends:\n%s", err, tail(d.Logs()))
		}
		now, err := atRest(d)
		if err != nil {
			return err
		}
		if round == 0 {
			first = now
		}
		fmt.Printf("%5d %11d %5d %19d %19.1f %20d\n", round+1, traffic.total(), traffic.shed.Load(), now.goroutines, float64(now.heap)/(1<<20), now.peak>>20)
		if err := now.compare(first); err != nil {
			return err
		}
	}
	if err := traffic.report(); err != nil {
		return err
	}
	stopRotating()
	return d.Stop()
}

// rotate keeps the decision log small, as logrotate would.
func rotate(ctx context.Context, d *daemontest.Daemon, path string) {
	for pause(ctx, 5*time.Second) {
		if os.Remove(path) == nil {
			_ = d.Signal(syscall.SIGHUP) // The traffic notices a dead daemon.
		}
	}
}

func pause(ctx context.Context, d time.Duration) (completed bool) {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}

func tail(logs string) string {
	if i := max(strings.Index(logs, "panic"), strings.Index(logs, "fatal error")); i >= 0 {
		logs = logs[:min(len(logs), i+2000)]
	}
	return logs[max(0, len(logs)-2500):]
}

type reading struct{ goroutines, heap, peak int }

// atRest waits for the daemon to give back all that the round took, and measures what is left.
func atRest(d *daemontest.Daemon) (reading, error) {
	for deadline := time.Now().Add(30 * time.Second); ; time.Sleep(200 * time.Millisecond) {
		samples, err := d.Scrape()
		if err != nil {
			return reading{}, err
		}
		if samples[`arbiter_refused_requests_total{reason="internal"}`] > 0 {
			return reading{}, fmt.Errorf("the daemon had an internal error:\n%s", tail(d.Logs()))
		}
		streams, reserved, evidence := samples["arbiter_open_streams"], samples["arbiter_memory_reserved_bytes"], samples["arbiter_evidence_bytes"]
		if streams == 0 && reserved == 0 && evidence == 0 {
			break
		}
		if time.Now().After(deadline) {
			return reading{}, fmt.Errorf("with no client left, %v streams, %v reserved bytes and %v bytes of evidence remain", streams, reserved, evidence)
		}
	}
	time.Sleep(500 * time.Millisecond) // for closed connections' goroutines
	// It takes two collections to empty the pools.
	if err := errors.Join(collectGarbage(d), collectGarbage(d)); err != nil {
		return reading{}, err
	}
	samples, err := d.Scrape()
	if err != nil {
		return reading{}, err
	}
	peak, err := d.PeakResidentBytes()
	return reading{int(samples["go_goroutines"]), int(samples["go_memstats_heap_alloc_bytes"]), peak}, err
}

func collectGarbage(d *daemontest.Daemon) error {
	resp, err := http.Get("http://" + d.AdminAddr + "/debug/pprof/heap?gc=1")
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	_, err = io.Copy(io.Discard, resp.Body)
	return err
}

func (r reading) compare(first reading) error {
	switch {
	case r.peak > memoryCap:
		return fmt.Errorf("resident memory reached %d MiB; the cap is %d MiB", r.peak>>20, memoryCap>>20)
	case r.goroutines > first.goroutines+goroutineSlack:
		return fmt.Errorf("goroutines grew from %d to %d", first.goroutines, r.goroutines)
	case r.heap > first.heap+heapSlack:
		return fmt.Errorf("the heap grew from %d to %d bytes", first.heap, r.heap)
	}
	return nil
}
