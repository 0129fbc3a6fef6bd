// Package reload follows files that may change while the daemon runs.
package reload

import (
	"bytes"
	"slices"
	"sync/atomic"
	"time"

	"github.com/merge-arbiter/arbiterd/internal/input/textfile"
)

// Quiet is how long new contents must stay the same before they are taken up. A file that is half written can be valid,
// and lack the very lines that restrict something.
const Quiet = 2 * time.Second

// Files holds the last good value parsed from a set of files. It compares contents, so it sees
// an edit, a rename and Kubernetes' swap of a symbolic link alike.
type Files[T any] struct {
	paths []string
	parse func(contents [][]byte) (*T, error)

	current atomic.Pointer[T]
	loaded  [][]byte // the contents behind current
	failed  [][]byte // the contents last reported as bad

	seen           [][]byte // the contents at the last look
	seenUnreadable bool
	seenSince      time.Time
}

// Load reads the files for the first time. parse gets their texts in the order of the paths.
func Load[T any](paths []string, parse func(contents [][]byte) (*T, error)) (*Files[T], error) {
	r := &Files[T]{paths: paths, parse: parse}
	contents, err := r.read()
	if err == nil {
		err = r.takeUp(contents)
	}
	return r, err
}

// LoadOne is Load for a single file.
func LoadOne[T any](path string, parse func(text []byte) (*T, error)) (*Files[T], error) {
	return Load([]string{path}, func(contents [][]byte) (*T, error) { return parse(contents[0]) })
}

// Current returns the last good value.
func (r *Files[T]) Current() *T { return r.current.Load() }

// Reload looks at the files again and reports whether it took up new contents. Call it several times in each Quiet.
// On failure the last good value stays, and the error is returned once for each state of the files.
// It must not be called concurrently with itself.
func (r *Files[T]) Reload(now time.Time) (bool, error) {
	contents, err := r.read()
	if unreadable := err != nil; unreadable != r.seenUnreadable || !same(contents, r.seen) {
		r.seen, r.seenUnreadable, r.seenSince = contents, unreadable, now
	}
	if err == nil && same(contents, r.loaded) {
		r.failed = nil
		return false, nil
	}
	if now.Sub(r.seenSince) < Quiet {
		return false, nil
	}
	if err == nil {
		// Bad contents are parsed again each time, as a certificate can become valid by waiting.
		err = r.takeUp(contents)
	}
	if err != nil && same(contents, r.failed) {
		return false, nil
	} else if err != nil {
		r.failed = contents
	}
	return err == nil, err
}

func (r *Files[T]) takeUp(contents [][]byte) error {
	value, err := r.parse(contents)
	if err == nil {
		r.current.Store(value)
		r.loaded, r.failed = contents, nil
	}
	return err
}

// Failing reports whether the last Reload left older contents in use. It must not be called concurrently with Reload.
func (r *Files[T]) Failing() bool { return r.failed != nil }

func (r *Files[T]) read() ([][]byte, error) {
	contents := make([][]byte, len(r.paths))
	for i, path := range r.paths {
		content, err := textfile.ReadFile(path)
		if err != nil {
			return contents, err
		}
		contents[i] = content
	}
	return contents, nil
}

func same(a, b [][]byte) bool { return slices.EqualFunc(a, b, bytes.Equal) }
