//go:build compat

package compat

import (
	"fmt"
	"path/filepath"
	"regexp"
	"testing"
)

// An example runs one of the release's programs, unchanged, on a tree's client.
type example func(t *testing.T, client *tree, address string) result

func goExample(t *testing.T, client *tree, address string) result {
	sources, err := filepath.Glob(release.path("examples/go/*.go"))
	if err != nil {
		t.Fatal(err)
	}
	// Files that are named on the command line import from the module of the current directory.
	return client.run("go", append(append([]string{"run"}, sources...), "-addr", address)...)
}

// A step commits as soon as a majority is in, so these counts depend on how far its slowest branch has come.
var racingCounts = regexp.MustCompile(`model_calls=\d+`)

// The release's client leaves that branch's thread running, which can abort the interpreter as it shuts down.
const runAndLeave = `import os, runpy, sys
runpy.run_path(sys.argv[1])["main"](sys.argv[2])
sys.stdout.flush()
os._exit(0)`

func pythonExample(t *testing.T, client *tree, address string) result {
	played := client.python(t, "-c", runAndLeave, release.path("examples/python/tool_loop.py"), address)
	played.stdout = racingCounts.ReplaceAllString(played.stdout, "model_calls=some")
	return played
}

func onNewClient(play example) check {
	return func(t *testing.T, candidate *tree) []string { return play.differs(t, candidate, candidate) }
}

func onNewDaemon(play example) check {
	return func(t *testing.T, candidate *tree) []string { return play.differs(t, release, candidate) }
}

func (play example) differs(t *testing.T, client, daemon *tree) []string {
	want := play(t, release, release.startDaemon(t).Addr).output(t)
	got := play(t, client, daemon.startDaemon(t).Addr)
	if got.status == 0 && got.stdout == want {
		return nil
	}
	return []string{fmt.Sprintf("with the client of %s and the daemon of %s, the example prints\n%s%s\nin place of\n%s",
		client.dir, daemon.dir, got.stdout, got.stderr, want)}
}
