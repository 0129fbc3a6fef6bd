//go:build compat

package compat

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/merge-arbiter/arbiterd/test/daemontest"
)

// Programs must keep working from the last release. Stored files must open from every release.
var releaseCommits = []string{"183d89a", "ddcec05"}

var (
	releases             []*tree
	release, workingTree *tree
)

func TestMain(m *testing.M) {
	if err := runTests(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func runTests(m *testing.M) error {
	scratch, err := os.MkdirTemp("", "compat")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	root, err := filepath.Abs("../..")
	if err != nil {
		return err
	}
	workingTree = newTree(root, filepath.Join(scratch, "bin"))
	for _, commit := range releaseCommits {
		if release, err = unpack(commit, filepath.Join(scratch, commit)); err != nil {
			return err
		}
		releases = append(releases, release)
	}
	m.Run()
	return nil
}

// tree is one version of the project.
type tree struct {
	dir, bin string
	build    func() error
}

func newTree(dir, bin string) *tree {
	v := &tree{dir: dir, bin: bin}
	v.build = sync.OnceValue(func() error { return v.run("go", "build", "-o", bin+"/", "./cmd/...").failure() })
	return v
}

func unpack(commit, dir string) (*tree, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	archive := filepath.Join(dir, "release.tar")
	if err := workingTree.run("git", "archive", "--output", archive, commit).failure(); err != nil {
		return nil, fmt.Errorf("the release is taken from git history, so a shallow clone needs git fetch --unshallow: %w", err)
	}
	v := newTree(dir, filepath.Join(dir, "bin"))
	return v, v.run("tar", "-xf", archive).failure()
}

func (v *tree) path(name string) string { return filepath.Join(v.dir, name) }

func (v *tree) binary(t *testing.T, name string) string {
	t.Helper()
	if err := v.build(); err != nil {
		t.Fatal(err)
	}
	return filepath.Join(v.bin, name)
}

func (v *tree) startDaemon(t *testing.T, flags ...string) *daemontest.Daemon {
	t.Helper()
	daemon, err := daemontest.Launch(exec.Command(v.binary(t, "arbiterd"), flags...))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(daemon.Kill)
	return daemon
}

// ctl runs the tree's arbiterctl among a release's files.
func (v *tree) ctl(t *testing.T, among *tree, args ...string) result {
	t.Helper()
	return among.run(v.binary(t, "arbiterctl"), args...)
}

// python runs a program on the tree's Python client.
func (v *tree) python(t *testing.T, args ...string) result {
	t.Helper()
	return v.run(pythonProgram(t, "newest", "python"), args...)
}

// Two tests must not install one environment at the same time.
var installing sync.Mutex

func pythonProgram(t *testing.T, environment, name string) string {
	t.Helper()
	installing.Lock()
	defer installing.Unlock()
	prefix := workingTree.run("python/environment", environment).output(t)
	return filepath.Join(strings.TrimSpace(prefix), "bin", name)
}

// tool runs one of the working tree's pinned tools in the tree's directory.
func (v *tree) tool(name string, args ...string) result {
	installing.Lock()
	defer installing.Unlock()
	return v.run(workingTree.path("scripts/tool"), append([]string{name}, args...)...)
}

func (v *tree) run(program string, args ...string) result {
	cmd := exec.Command(program, args...)
	cmd.Dir = v.dir
	// Go builds as make build does, so that every tree shares its cache.
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0", "GOFLAGS=-trimpath -buildvcs=false", "GOWORK=off",
		"PYTHONPATH="+v.path("python/src"), "PYTHONDONTWRITEBYTECODE=1")
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); err != nil && cmd.ProcessState == nil {
		stderr.WriteString(err.Error())
	}
	return result{command: cmd.String(), stdout: stdout.String(), stderr: stderr.String(), status: cmd.ProcessState.ExitCode()}
}

type result struct {
	command, stdout, stderr string
	status                  int
}

func (r result) failure() error {
	if r.status == 0 {
		return nil
	}
	return errors.New(fmt.Sprint(r.command, ": exit status ", r.status, "\n", r.stdout, r.stderr))
}

// output ends the test unless the command succeeded.
func (r result) output(t *testing.T) string {
	t.Helper()
	if err := r.failure(); err != nil {
		t.Fatal(err)
	}
	return r.stdout
}

func lines(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return r == '\n' })
}

func readFile(t *testing.T, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func writeFile(t *testing.T, path string, data []byte) string {
	t.Helper()
	if err := os.WriteFile(path, data, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}
