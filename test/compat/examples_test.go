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

// A step commits as soon as a majority is in, so its support depends on which branch is fastest.
var support = regexp.MustCompile(`\d+ of `)

func pythonExample(t *testing.T, client *tree, address string) result {
	played := client.python(t, release.path("examples/python/refund.py"), address)
	played.stdout = support.ReplaceAllString(played.stdout, "some of ")
	return played
}

// onNewClient also tries the release's daemon, since a program that uses nothing new must not need a new one.
func onNewClient(play example) check {
	return func(t *testing.T, candidate *tree) []string {
		return append(play.differs(t, candidate, candidate), play.differs(t, candidate, release)...)
	}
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
