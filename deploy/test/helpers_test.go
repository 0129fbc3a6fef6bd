// Package test checks the files in deploy/ against real tools. Run it with make test-deploy.
package test

import (
	"errors"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"go.yaml.in/yaml/v4"

	"github.com/merge-arbiter/arbiterd/test/daemontest"
)

const (
	arbiterd   = "../../bin/arbiterd"
	arbiterctl = "../../bin/arbiterctl"
)

// try returns a command's standard output, or else an error that holds what it said.
func try(stdin string, command ...string) (string, error) {
	cmd := exec.Command(command[0], command[1:]...)
	var stderr strings.Builder
	cmd.Stdin, cmd.Stderr = strings.NewReader(stdin), &stderr
	out, err := cmd.Output()
	if err != nil {
		return "", errors.Join(err, errors.New(strings.Join(command, " ")+"\n"+string(out)+stderr.String()))
	}
	return string(out), nil
}

func run(t *testing.T, command ...string) string {
	t.Helper()
	out, err := try("", command...)
	must(t, err)
	return out
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// serve starts a server, and kills it when the test ends.
func serve(t *testing.T, command ...string) {
	t.Helper()
	cmd := exec.Command(command[0], command[1:]...)
	var log strings.Builder
	cmd.Stderr = &log
	must(t, cmd.Start())
	t.Cleanup(func() {
		_ = cmd.Process.Kill() // It may have exited already.
		_ = cmd.Wait()
		if text := log.String(); t.Failed() {
			t.Logf("%s's log ends:\n%s", command[0], text[max(0, len(text)-2048):])
		}
	})
}

func startDaemon(t *testing.T, cmd *exec.Cmd) *daemontest.Daemon {
	t.Helper()
	daemon, err := daemontest.Launch(cmd)
	must(t, err)
	t.Cleanup(daemon.Kill)
	return daemon
}

func eventually(t *testing.T, check func() error) {
	t.Helper()
	deadline := time.Now().Add(2 * time.Minute)
	for err := check(); err != nil; err = check() {
		if time.Now().After(deadline) {
			t.Fatal(err)
		}
		time.Sleep(200 * time.Millisecond)
	}
}

func freeAddress(t *testing.T) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer listener.Close()
	return listener.Addr().String()
}

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	must(t, err)
	return string(text)
}

func write(t *testing.T, dir, name, text string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	must(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func documents[T any](t *testing.T, text string) []T {
	t.Helper()
	var all []T
	for decoder := yaml.NewDecoder(strings.NewReader(text)); ; {
		var document T
		err := decoder.Decode(&document)
		if errors.Is(err, io.EOF) {
			return all
		}
		must(t, err)
		all = append(all, document)
	}
}

// selfSigned makes a certificate for loopback that serves as a server's, a client's and their authority's.
func selfSigned(t *testing.T) (cert, key string) {
	t.Helper()
	dir := t.TempDir()
	cert, key = filepath.Join(dir, "cert"), filepath.Join(dir, "key")
	run(t, "openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-days", "10", "-subj", "/CN=test",
		"-addext", "subjectAltName=IP:127.0.0.1", "-out", cert, "-keyout", key)
	return cert, key
}
