package client_test

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	"github.com/merge-arbiter/arbiterd/client"
	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
	"github.com/merge-arbiter/arbiterd/test/daemontest"
)

// TestMain fails if the tests, taken together, leave a goroutine of the client or of gRPC behind.
func TestMain(m *testing.M) {
	if code := m.Run(); code != 0 {
		os.Exit(code)
	}
	stacks := make([]byte, 1<<20)
	for deadline := time.Now().Add(20 * time.Second); ; time.Sleep(10 * time.Millisecond) {
		dump := string(stacks[:runtime.Stack(stacks, true)])
		if !strings.Contains(dump, "arbiterd/client.") && !strings.Contains(dump, "google.golang.org/grpc") {
			return
		}
		if time.Now().After(deadline) {
			fmt.Fprintf(os.Stderr, "goroutines leaked:\n%s", dump)
			os.Exit(1)
		}
	}
}

type (
	ctx      = context.Context
	branch   = *client.Branch
	textStep = client.Step[string]
)

func after(nodes ...client.Dependency) []client.Dependency { return nodes }

func connect(t *testing.T, address string, options client.Options) *client.Client {
	t.Helper()
	c, err := client.New(address, options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { c.Close() })
	return c
}

func runOn(t *testing.T, c *client.Client, options client.RunOptions) *client.Run {
	run := c.NewRun(options)
	t.Cleanup(run.Close)
	return run
}

// newRun starts a daemon and a run on it, and taps the wire between them.
func newRun(t *testing.T, options client.RunOptions, flags ...string) (*client.Run, *wire) {
	t.Helper()
	tap := &wire{}
	return runOn(t, connect(t, daemontest.Start(t, flags...).Addr, tap.options()), options), tap
}

// withSettings writes an operator's file, and returns the flag that names it.
func withSettings(t *testing.T, settings string) string {
	path := filepath.Join(t.TempDir(), "arbiter.yaml")
	want(t, "writing the settings", os.WriteFile(path, []byte(settings), 0o600), nil)
	return "--config=" + path
}

// socket returns an address that a daemon can take again after a restart.
func socket(t *testing.T) string {
	t.Helper()
	dir, err := os.MkdirTemp("", "arbiter") // t.TempDir can be too long for a socket
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { os.RemoveAll(dir) })
	return "unix://" + filepath.Join(dir, "api")
}

// restart kills a daemon that listens on a socket, and starts one with default settings in its place.
func restart(t *testing.T, daemon *daemontest.Daemon) *daemontest.Daemon {
	daemon.Kill()
	os.Remove(strings.TrimPrefix(daemon.Addr, "unix://"))
	return daemontest.Start(t, "--listen="+daemon.Addr)
}

// fresh stands for a model's answer that came from no cache.
func fresh[T any](b branch, value T) (T, error) {
	b.Sampled(rand.Text())
	return value, nil
}

// says answers by branch index. The last answer repeats.
func says(answers ...string) func(ctx, branch) (string, error) {
	return func(_ ctx, b branch) (string, error) { return fresh(b, answers[min(b.Index(), len(answers)-1)]) }
}

func firstWord(text string) string { return append(strings.Fields(text), "")[0] }

// metric sums the series of a counter that have all the labels.
func metric(t *testing.T, daemon *daemontest.Daemon, name string, labels ...string) (total float64) {
	t.Helper()
	series, err := daemon.Scrape()
	want(t, "scraping", err, nil)
	for id, value := range series {
		if strings.HasPrefix(id, name+"{") && !slices.ContainsFunc(labels, func(label string) bool { return !strings.Contains(id, label) }) {
			total += value
		}
	}
	return total
}

// meet returns a function that blocks until it has been called n times.
func meet(n int) func() {
	var group sync.WaitGroup
	group.Add(n)
	return func() { group.Done(); group.Wait() }
}

// forever blocks until the test ends, whatever a branch's context says.
func forever(t *testing.T) { <-t.Context().Done() }

func want[T comparable](t *testing.T, what string, got, expected T) {
	t.Helper()
	if got != expected {
		t.Fatalf("%s = %v, want %v", what, got, expected)
	}
}

func wantErr(t *testing.T, err, target error) {
	t.Helper()
	if !errors.Is(err, target) {
		t.Fatalf("error = %v, want %v", err, target)
	}
}

func wantText(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Fatalf("error = %v, want it to say %q", err, text)
	}
}

func commits[T comparable](t *testing.T, node *client.Node[T], expected T) {
	t.Helper()
	got, err := node.Commit(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	want(t, "committed value", got, expected)
}

func fails[T comparable](t *testing.T, node *client.Node[T]) error {
	t.Helper()
	got, err := node.Commit(t.Context())
	var none T
	if err == nil || got != none {
		t.Fatalf("Commit = %v, %v; want no value and an error", got, err)
	}
	return err
}

func refusal(t *testing.T, err error, code pb.FindingCode) *client.RefusedError {
	t.Helper()
	refused, ok := errors.AsType[*client.RefusedError](err)
	if !ok || !found(refused.Decision, code) {
		t.Fatalf("error = %v, want a refusal with %v", err, code)
	}
	return refused
}

func found(decision *pb.Decision, code pb.FindingCode) bool {
	return slices.ContainsFunc(decision.GetFindings(), func(f *pb.Finding) bool { return f.GetCode() == code })
}

// contents lists a store as "key=value key=value".
func contents(t *testing.T, store client.Store) string {
	t.Helper()
	keys, err := store.List(t.Context(), "")
	if err != nil {
		t.Fatal(err)
	}
	for i, key := range keys {
		value, _, _ := store.Get(t.Context(), key)
		keys[i] += "=" + string(value)
	}
	return strings.Join(keys, " ")
}

// wire records what passes between a client and the daemon.
type wire struct {
	// tamper may change a response, or break the stream with an error.
	tamper func(*pb.ArbitrateStreamResponse) error

	mu        sync.Mutex
	streams   int
	last      *pb.ArbitrateStreamRequest // all that the latest stream was sent
	decisions []*pb.Decision
	heard     sync.Cond // decisions has grown
}

func (w *wire) options() client.Options {
	w.heard.L = &w.mu
	return client.Options{DialOptions: []grpc.DialOption{grpc.WithStreamInterceptor(w.intercept)}}
}

func (w *wire) intercept(ctx ctx, desc *grpc.StreamDesc, conn *grpc.ClientConn, method string, open grpc.Streamer, opts ...grpc.CallOption) (grpc.ClientStream, error) {
	stream, err := open(ctx, desc, conn, method, opts...)
	if err != nil {
		return nil, err
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.streams++
	w.last = &pb.ArbitrateStreamRequest{}
	return tapped{stream, w}, nil
}

func (w *wire) sent() *pb.ArbitrateStreamRequest {
	w.mu.Lock()
	defer w.mu.Unlock()
	return proto.CloneOf(w.last)
}

func (w *wire) branch(id string) *pb.Branch {
	for _, b := range w.sent().GetBranches() {
		if b.GetId() == id {
			return b
		}
	}
	return nil
}

func (w *wire) saw(code pb.FindingCode) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.ContainsFunc(w.decisions, func(d *pb.Decision) bool { return found(d, code) })
}

// waitFor blocks until a decision has had the finding.
func (w *wire) waitFor(code pb.FindingCode) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for !slices.ContainsFunc(w.decisions, func(d *pb.Decision) bool { return found(d, code) }) {
		w.heard.Wait()
	}
}

type tapped struct {
	grpc.ClientStream
	wire *wire
}

func (s tapped) SendMsg(message any) error {
	s.wire.mu.Lock()
	proto.Merge(s.wire.last, message.(proto.Message))
	s.wire.mu.Unlock()
	return s.ClientStream.SendMsg(message)
}

func (s tapped) RecvMsg(message any) error {
	if err := s.ClientStream.RecvMsg(message); err != nil {
		return err
	}
	response := message.(*pb.ArbitrateStreamResponse)
	s.wire.mu.Lock()
	defer s.wire.mu.Unlock()
	if s.wire.tamper != nil {
		if err := s.wire.tamper(response); err != nil {
			return err
		}
	}
	s.wire.decisions = append(s.wire.decisions, response.GetDecisions()...)
	s.wire.heard.Broadcast()
	return nil
}
