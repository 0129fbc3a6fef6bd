package main_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
	"time"

	"google.golang.org/grpc/codes"

	"github.com/merge-arbiter/arbiterd/internal/arbiter"
	"github.com/merge-arbiter/arbiterd/internal/decisionlog"
	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
	"github.com/merge-arbiter/arbiterd/test/daemontest"
)

func readLog(t *testing.T, path string) (records []*decisionlog.Record) {
	for reader := decisionlog.NewReader(bytes.NewReader(must(os.ReadFile(path)))); ; {
		record, err := reader.Next()
		if errors.Is(err, io.EOF) {
			return records
		}
		check(t, err)
		records = append(records, record)
	}
}

func recordsIn(t *testing.T, path string) (summary []string) {
	for _, record := range readLog(t, path) {
		text := string(record.Kind)
		for _, decision := range record.Decisions {
			text += fmt.Sprintf(" f=%d %s", record.Policy.GetMaxFaults(), decision.DecisionId)
		}
		summary = append(summary, text)
	}
	return summary
}

func TestTheDecisionLogRotatesAndIsCompleteAtExit(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "decisions.jsonl")
	d := daemontest.Start(t, "--decision-log", path, "--max-faults=2")
	c := client(t, d)
	called := must(c.Arbitrate(deadline(t), unanimous())).Decision.DecisionId
	eventually(t, "the first record", func() bool { return bytes.HasSuffix(must(os.ReadFile(path)), []byte("\n")) })
	check(t, os.Rename(path, path+".1"))
	check(t, d.Signal(syscall.SIGHUP))
	waitForLog(t, d, "reopened")
	streamed := must(exchange(must(c.ArbitrateStream(deadline(t))), arbiter.AsMessage(unanimous()))).Decisions[0].DecisionId
	check(t, d.Stop())

	for file, want := range map[string][]string{path + ".1": {"call f=2 " + called}, path: {"message f=2 " + streamed, "end"}} {
		if got := recordsIn(t, file); !slices.Equal(got, want) {
			t.Errorf("%s holds %q; want %q", file, got, want)
		}
	}
}

func TestAFullDiskIsReportedAndDropsOrBlocks(t *testing.T) {
	t.Parallel()
	for _, overflow := range []string{"drop", "block"} {
		// The shell caps the size of the daemon's files, so a write fails as on a full disk.
		d := must(daemontest.Launch(exec.Command("sh", "-c", `ulimit -f 0 && exec "$@"`, "sh", daemontest.Binary(t),
			"--decision-log", filepath.Join(t.TempDir(), "log"), "--decision-log-queue-bytes=1", "--decision-log-overflow", overflow, "--shutdown-grace=500ms")))
		defer d.Kill()
		c := client(t, d)
		wantCommit(t, c)
		waitForLog(t, d, "the decision log failed")
		if must(d.Scrape())["arbiter_decision_log_errors_total"] == 0 {
			t.Error("the failure is not counted")
		}
		if overflow == "drop" {
			wantCommit(t, c)
			wantMetric(t, d, "arbiter_decision_log_dropped_total", 1)
		} else {
			ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
			_, err := c.Arbitrate(ctx, unanimous())
			cancel()
			wantStatus(t, err, codes.DeadlineExceeded, "")
			wantMetric(t, d, `arbiter_decisions_total{verdict="commit",workflow="none"}`, 1)
		}
		check(t, d.Stop())
	}
}

func TestADashMeansStandardOutput(t *testing.T) {
	t.Parallel()
	var output bytes.Buffer
	cmd := exec.Command(daemontest.Binary(t), "--decision-log=-")
	cmd.Dir, cmd.Stdout = t.TempDir(), &output
	d := must(daemontest.Launch(cmd))
	defer d.Kill()
	check(t, d.Signal(syscall.SIGHUP))
	waitForLog(t, d, "reopened")
	id := must(client(t, d).Arbitrate(deadline(t), unanimous())).Decision.DecisionId
	check(t, d.Stop())
	if got := recordsIn(t, writeFile(t, output.String())); !slices.Equal(got, []string{"call f=1 " + id}) || len(must(os.ReadDir(cmd.Dir))) > 0 {
		t.Errorf("standard output holds %q; want the call there, and no file", got)
	}
}

func TestAPipeThatNobodyReadsBlocksNeitherAReloadNorTheShutdown(t *testing.T) {
	t.Parallel()
	for _, state := range []string{"never opened", "open but unread", "closed by its reader"} {
		t.Run(state, func(t *testing.T) {
			t.Parallel()
			pipe, tokens := filepath.Join(t.TempDir(), "pipe"), writeFile(t, "old")
			check(t, exec.Command("mkfifo", pipe).Run())
			var reader *os.File
			if state != "never opened" {
				reader = must(os.OpenFile(pipe, os.O_RDONLY|syscall.O_NONBLOCK, 0))
				defer reader.Close()
			}
			// Stop gives up long before this grace period ends.
			d := daemontest.Start(t, "--decision-log", pipe, "--token-file", tokens, "--shutdown-grace=10m")
			if state == "closed by its reader" {
				check(t, reader.Close())
			}
			c := client(t, d)
			must(c.Arbitrate(withToken(t, "old"), bulky(100_000)))
			check(t, d.Signal(syscall.SIGHUP))
			replaceFile(t, tokens, "new")
			waitForLog(t, d, `"reloaded","source":"tokens"`)
			must(c.Arbitrate(withToken(t, "new"), unanimous()))
			check(t, d.Stop())
			waitForLog(t, d, "the decision log failed")
		})
	}
}

func TestTheDecisionLogRotatesItselfBetweenRecordsAndKeepsTheNewest(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	path := filepath.Join(dir, "log")
	var ids []string
	// A restart carries on with the same files. The large record takes several writes.
	for _, requests := range [][]*pb.ArbitrateRequest{slices.Repeat([]*pb.ArbitrateRequest{unanimous()}, 30), {unanimous(), bulky(200_000), unanimous()}} {
		d := daemontest.Start(t, "--decision-log", path, "--decision-log-rotate-bytes=4KiB", "--decision-log-keep=3")
		for _, req := range requests {
			ids = append(ids, "call f=1 "+must(client(t, d).Arbitrate(deadline(t), req)).Decision.DecisionId)
		}
		check(t, d.Stop())
	}
	var kept []string
	for _, file := range []string{path + ".3", path + ".2", path + ".1", path} {
		records := recordsIn(t, file)
		if size := must(os.Stat(file)).Size(); len(records) == 0 || len(records) > 1 && size > 4<<10 {
			t.Errorf("%s has %d records in %d bytes", file, len(records), size)
		}
		kept = append(kept, records...)
	}
	if files := must(os.ReadDir(dir)); len(files) != 4 || !slices.Equal(kept, ids[len(ids)-len(kept):]) {
		t.Errorf("%v hold %q; want the last of %q", files, kept, ids)
	}
}

func TestARotationThatFailsLosesNothing(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "log")
	check(t, os.Mkdir(path+".1", 0o700))
	d := daemontest.Start(t, "--decision-log", path, "--decision-log-rotate-bytes=1", "--decision-log-keep=1")
	wantCommit(t, client(t, d))
	wantCommit(t, client(t, d))
	waitForLog(t, d, "rotating")
	check(t, os.Remove(path+".1"))
	check(t, d.Stop())
	if older, newer := readLog(t, path+".1"), readLog(t, path); len(older) != 1 || len(newer) != 1 {
		t.Errorf("got %d and %d records", len(older), len(newer))
	}
}
