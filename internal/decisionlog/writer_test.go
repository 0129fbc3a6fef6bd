package decisionlog

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

var policy = &pb.Policy{MaxFaults: proto.Uint32(1)}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T, path string) *Writer {
	t.Helper()
	w, err := Open(Options{Path: path, Version: "v1"})
	must(t, err)
	return w
}

func call(ctx context.Context, w *Writer, node string) error {
	return w.Call(ctx, &Record{Request: &pb.ArbitrateRequest{MergeNode: node}, Policy: policy, Decisions: []*pb.Decision{{NodeId: node}}})
}

func contents(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	must(t, err)
	return string(data)
}

func wantCalls(t *testing.T, log string, wantBadLines int, want ...string) {
	t.Helper()
	records, bad := readAll(t, log)
	var got []string
	for _, record := range records {
		got = append(got, record.Request.GetMergeNode())
	}
	if !slices.Equal(got, want) || len(bad) != wantBadLines {
		t.Errorf("got calls %q and bad lines %v, want %q and %d", got, bad, want, wantBadLines)
	}
}

// disk takes bytes until it is full.
type disk struct {
	mu   sync.Mutex
	data bytes.Buffer
	free int
}

func (d *disk) Write(p []byte) (int, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	n := min(len(p), d.free)
	d.data.Write(p[:n])
	if d.free -= n; n < len(p) {
		return n, syscall.ENOSPC
	}
	return n, nil
}

func (d *disk) Close() error { return nil }

func (d *disk) clear() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.free = 1 << 30
}

func TestACallComesBackAsItWasLogged(t *testing.T) {
	path := filepath.Join(t.TempDir(), "log")
	w := open(t, path)
	req := &pb.ArbitrateRequest{MergeNode: "n", Branches: []*pb.Branch{{Id: "a", Value: "two\nlines \u009b<", Ledger: &pb.Ledger{}}}}
	decision := &pb.Decision{NodeId: "n", Verdict: pb.Verdict_VERDICT_COMMIT, DecisionId: "d"}
	must(t, w.Call(t.Context(), &Record{Request: req, Policy: policy, Decisions: []*pb.Decision{decision}}))
	must(t, w.Close(t.Context()))

	records, _ := readAll(t, contents(t, path))
	got := records[0]
	if !proto.Equal(got.Request, req) || !proto.Equal(got.Policy, policy) || !proto.Equal(got.Decisions[0], decision) ||
		got.Version != "v1" || got.Time.IsZero() {
		t.Errorf("got %+v", got)
	}
	if strings.Contains(contents(t, path), "\u009b") {
		t.Error("a control character is in the log unescaped")
	}
	if info, err := os.Stat(path); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("got %v, %v, want mode 0600", info, err)
	}
	if err := call(t.Context(), w, "late"); !errors.Is(err, ErrClosed) {
		t.Errorf("after Close: %v", err)
	}
}

func TestStreamsOfSeveralRunsStayApart(t *testing.T) {
	path := filepath.Join(t.TempDir(), "log")
	for range 2 {
		w, err := Open(Options{Path: path, QueueBytes: 500})
		must(t, err)
		var streams sync.WaitGroup
		for range 5 {
			streams.Go(func() {
				stream := w.NewStream()
				defer stream.End()
				for range 20 {
					if err := errors.Join(stream.Message(t.Context(), &Record{Message: &pb.ArbitrateStreamRequest{}, Policy: policy}), w.Reopen()); err != nil {
						t.Error(err)
					}
				}
			})
		}
		streams.Wait()
		w.NewStream().End()
		must(t, w.Close(t.Context()))
	}
	records, bad := readAll(t, contents(t, path))
	seen := map[string]uint64{}
	for _, record := range records {
		seen[record.Stream]++
		if record.Sequence != seen[record.Stream] || (record.Kind == KindEnd) != (record.Sequence == 21) {
			t.Fatalf("record %d of its stream is %+v", seen[record.Stream], record.Header)
		}
	}
	if len(seen) != 10 || len(records) != 210 || len(bad) > 0 {
		t.Errorf("%d streams, %d records, bad lines %v", len(seen), len(records), bad)
	}
}

func TestATornLineSpoilsNothingElse(t *testing.T) {
	path := filepath.Join(t.TempDir(), "log")
	w := open(t, path)
	must(t, errors.Join(call(t.Context(), w, "a"), call(t.Context(), w, "torn"), w.Close(t.Context())))
	must(t, os.Truncate(path, int64(len(contents(t, path))-10)))
	w = open(t, path)
	must(t, errors.Join(call(t.Context(), w, "b"), w.Close(t.Context())))
	wantCalls(t, contents(t, path), 1, "a", "b")
}

func TestReopenFollowsARotationAndSurvivesAFailure(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "log")
	// The queue has room again only once its one record is written.
	w, err := Open(Options{Path: path, QueueBytes: 1})
	must(t, err)
	must(t, os.Rename(path, path+".1"))
	must(t, os.Mkdir(path, 0o700))
	if w.Reopen() == nil {
		t.Error("reopened a directory")
	}
	must(t, call(t.Context(), w, "old"))
	must(t, w.large.Acquire(t.Context(), 1))
	w.large.Release(1)
	must(t, errors.Join(os.Remove(path), w.Reopen(), call(t.Context(), w, "new"), w.Close(t.Context())))
	wantCalls(t, contents(t, path+".1"), 0, "old")
	wantCalls(t, contents(t, path), 0, "new")
}

func TestAFullDiskIsReportedBlocksAndLosesNothing(t *testing.T) {
	full, reported := &disk{free: 30}, make(chan error, 1)
	w := newWriter(Options{QueueBytes: 1, OnDrop: func() { t.Error("dropped") }, OnError: func(err error) {
		select {
		case reported <- err:
		default:
		}
	}}, full, time.Millisecond)
	must(t, call(t.Context(), w, "a"))
	if err := <-reported; !errors.Is(err, syscall.ENOSPC) {
		t.Errorf("reported %v", err)
	}
	brief, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
	defer cancel()
	if err := call(brief, w, "withheld"); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("with the queue full: %v", err)
	}
	full.clear()
	must(t, errors.Join(call(t.Context(), w, "b"), w.Close(t.Context())))
	wantCalls(t, full.data.String(), 0, "a", "b")
}

func TestARecordCutOffByAFullDiskIsWholeInTheNextFile(t *testing.T) {
	path, reported := filepath.Join(t.TempDir(), "log"), make(chan struct{})
	report := sync.OnceFunc(func() { close(reported) })
	w := newWriter(Options{Path: path, OnError: func(error) { report() }}, &disk{free: 30}, time.Millisecond)
	must(t, call(t.Context(), w, "a"))
	<-reported
	must(t, errors.Join(w.Reopen(), w.Close(t.Context())))
	wantCalls(t, contents(t, path), 0, "a")
}

func TestDroppedMessagesAreCountedAndLeaveAGap(t *testing.T) {
	var dropped atomic.Int32
	full := &disk{}
	w := newWriter(Options{QueueBytes: 1, Drop: true, OnDrop: func() { dropped.Add(1) }}, full, time.Millisecond)
	stream := w.NewStream()
	for range 3 {
		must(t, stream.Message(t.Context(), &Record{Message: &pb.ArbitrateStreamRequest{}, Policy: policy}))
	}
	stream.End()
	stream.End()
	full.clear()
	must(t, w.Close(t.Context()))
	records, _ := readAll(t, full.data.String())
	var got []string
	for _, record := range records {
		got = append(got, fmt.Sprint(record.Kind, record.Sequence))
	}
	if !slices.Equal(got, []string{"message1", "end4"}) || dropped.Load() != 2 {
		t.Errorf("got %q with %d dropped", got, dropped.Load())
	}
}

func TestCloseOnAFullDiskCountsTheLoss(t *testing.T) {
	var dropped atomic.Int32
	w := newWriter(Options{OnDrop: func() { dropped.Add(1) }}, &disk{}, time.Hour)
	must(t, errors.Join(call(t.Context(), w, "a"), call(t.Context(), w, "b")))
	if err := w.Close(t.Context()); !errors.Is(err, syscall.ENOSPC) || dropped.Load() != 2 {
		t.Errorf("got %v with %d dropped", err, dropped.Load())
	}
}

func TestAStreamThatGivesUpWaitingForRoomLeavesNoGap(t *testing.T) {
	full := &disk{}
	w := newWriter(Options{QueueBytes: 1000}, full, time.Millisecond)
	stream := w.NewStream()
	message := func(ctx context.Context) error {
		return stream.Message(ctx, &Record{Message: &pb.ArbitrateStreamRequest{}, Policy: policy})
	}
	left, leave := context.WithCancel(t.Context())
	leave()
	answered := 0
	for message(left) == nil {
		answered++
	}
	full.clear()
	if message(t.Context()) == nil {
		t.Error("a message was logged after one that is missing")
	}
	stream.End()
	must(t, w.Close(t.Context()))

	records, _ := readAll(t, full.data.String())
	if last := records[len(records)-1]; answered == 0 || len(records) != answered+1 || last.Kind != KindEnd || int(last.Sequence) != len(records) {
		t.Errorf("%d messages were answered, and the last of %d records is %+v", answered, len(records), last.Header)
	}
}
