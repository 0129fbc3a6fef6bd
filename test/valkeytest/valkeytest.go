// Package valkeytest runs a real Valkey on loopback, for tests and the benchmark.
package valkeytest

import (
	"fmt"
	"net"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/merge-arbiter/arbiterd/test/daemontest"
)

// Password is the one that the server asks for.
const Password = "valkey-test-password"

// Server is a Valkey that keeps nothing on disk.
type Server struct {
	URL string

	address string
	cmd     *exec.Cmd
}

// Start runs a server until the test ends.
func Start(t testing.TB) *Server {
	t.Helper()
	s, err := Launch()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.Stop)
	return s
}

// installedTool returns the path of scripts/tool, once that has installed the server.
var installedTool = sync.OnceValues(func() (string, error) {
	root, err := daemontest.Root()
	if err != nil {
		return "", err
	}
	tool := filepath.Join(root, "scripts", "tool")
	if output, err := exec.Command(tool, "valkey-server", "--version").CombinedOutput(); err != nil {
		return "", fmt.Errorf("valkey-server is needed, or micromamba to install it: %w\n%s", err, output)
	}
	return tool, nil
})

// Launch runs a server, which the caller must Stop.
func Launch() (*Server, error) {
	free, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	free.Close()
	s := &Server{address: free.Addr().String()}
	s.URL = "redis://:" + Password + "@" + s.address
	return s, s.run()
}

func (s *Server) run() error {
	tool, err := installedTool()
	if err != nil {
		return err
	}
	host, port, _ := net.SplitHostPort(s.address)
	s.cmd = exec.Command(tool, "valkey-server", "--bind", host, "--port", port, "--save", "", "--requirepass", Password)
	if err := s.cmd.Start(); err != nil {
		return err
	}
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		if conn, err := net.Dial("tcp", s.address); err == nil {
			return conn.Close()
		}
	}
	s.Stop()
	return fmt.Errorf("valkey-server did not listen on %s", s.address)
}

// Stop ends the server, as a crash would.
func (s *Server) Stop() {
	_ = s.cmd.Process.Kill() // It may have been stopped already.
	_ = s.cmd.Wait()
}

// Restart runs a stopped server again, empty, at the same address.
func (s *Server) Restart(t testing.TB) {
	t.Helper()
	if err := s.run(); err != nil {
		t.Fatal(err)
	}
}
