// Package daemontest runs the real arbiterd binary for tests.
package daemontest

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
)

// patience is long because test machines are slow and busy.
const patience = time.Minute

// Daemon is a running arbiterd.
type Daemon struct {
	Addr      string // the gRPC API: host:port or unix:///path
	AdminAddr string
	HTTPAddr  string // empty without --http-listen
	// GatewayAddr is empty without --gateway-listen.
	GatewayAddr string
	// ReviewAddr is empty without --review-listen.
	ReviewAddr string

	cmd    *exec.Cmd
	exited chan struct{}
	err    error // how it exited, once exited is closed
	// scratch is a directory to remove once it has exited.
	scratch string

	mu   sync.Mutex
	logs strings.Builder
}

// Start runs arbiterd on free loopback ports, unless args name others, and kills it when the test ends.
func Start(t testing.TB, args ...string) *Daemon {
	t.Helper()
	d, err := Launch(exec.Command(Binary(t), args...))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		d.Kill()
		logs := d.Logs()
		if _, report, raced := strings.Cut(logs, "WARNING: DATA RACE"); raced {
			t.Errorf("a data race in arbiterd:%s", report)
		} else if t.Failed() {
			t.Logf("arbiterd's log ends:\n%s", logs[max(0, len(logs)-4096):])
		}
	})
	return d
}

// Launch starts an arbiterd command and waits until it listens. The caller must Stop or Kill it.
func Launch(cmd *exec.Cmd) (*Daemon, error) {
	cmd.Env = append([]string{"ARBITERD_LISTEN=127.0.0.1:0", "ARBITERD_ADMIN_LISTEN=127.0.0.1:0"}, cmd.Environ()...)
	stderr, err := cmd.StderrPipe()
	if err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	d := &Daemon{cmd: cmd, exited: make(chan struct{})}
	listening := make(chan struct{})
	go func() {
		d.collect(stderr, listening)
		d.err = cmd.Wait()
		close(d.exited)
	}()
	select {
	case <-listening:
		return d, nil
	case <-d.exited:
		return nil, fmt.Errorf("arbiterd did not start (%w):\n%s", d.err, d.Logs())
	case <-time.After(patience):
		d.Kill()
		return nil, fmt.Errorf("arbiterd did not listen within %s:\n%s", patience, d.Logs())
	}
}

func (d *Daemon) collect(stderr io.Reader, listening chan<- struct{}) {
	lines := bufio.NewReader(stderr)
	for {
		line, err := lines.ReadString('\n')
		d.mu.Lock()
		d.logs.WriteString(line)
		d.mu.Unlock()
		if err != nil {
			return
		}
		var entry struct{ Msg, API, Admin, HTTP, Gateway, Review string }
		if d.Addr == "" && json.Unmarshal([]byte(line), &entry) == nil && entry.Msg == "listening" {
			d.Addr, d.AdminAddr, d.HTTPAddr, d.GatewayAddr, d.ReviewAddr = entry.API, entry.Admin, entry.HTTP, entry.Gateway, entry.Review
			close(listening)
		}
	}
}

// Dial connects to the API, in plain text unless opts say otherwise, until the test ends.
func (d *Daemon) Dial(t testing.TB, opts ...grpc.DialOption) *grpc.ClientConn {
	t.Helper()
	opts = append([]grpc.DialOption{grpc.WithTransportCredentials(insecure.NewCredentials())}, opts...)
	conn, err := grpc.NewClient(d.Addr, opts...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	return conn
}

// Logs returns all that the daemon has written to standard error.
func (d *Daemon) Logs() string {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.logs.String()
}

// Command returns the running command, which the caller must not wait for.
func (d *Daemon) Command() *exec.Cmd { return d.cmd }

// Signal sends the daemon a signal.
func (d *Daemon) Signal(signal os.Signal) error { return d.cmd.Process.Signal(signal) }

// Stop sends SIGTERM and waits for the exit.
func (d *Daemon) Stop() error {
	if err := d.Signal(syscall.SIGTERM); err != nil && !errors.Is(err, os.ErrProcessDone) {
		return err
	}
	return d.Wait()
}

// Wait waits for the daemon to exit, and returns nil if its status is 0.
func (d *Daemon) Wait() error {
	defer os.RemoveAll(d.scratch)
	select {
	case <-d.exited:
		return d.err
	case <-time.After(patience):
		d.Kill()
		return fmt.Errorf("arbiterd did not exit within %s", patience)
	}
}

// Kill ends the daemon at once, as a crash would.
func (d *Daemon) Kill() {
	_ = d.cmd.Process.Kill() // It may have exited already.
	<-d.exited
	_ = os.RemoveAll(d.scratch)
}
