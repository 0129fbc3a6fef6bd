// Package reload follows files that may change while the daemon runs.
package reload

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/merge-arbiter/arbiterd/internal/input/textfile"
)

// Quiet is how long new contents must stay the same before they are taken up. A file that is half written can be valid,
// and lack the very lines that restrict something. A writer that pauses for longer is seen by its open file.
const Quiet = 2 * time.Second

// Files holds the last good value parsed from a set of files. It compares contents, so it sees
// an edit, a rename and Kubernetes' swap of a symbolic link alike.
type Files[T any] struct {
	writers []*writer
	parse   func(contents [][]byte) (*T, error)

	current atomic.Pointer[T]
	loaded  [][]byte // the contents behind current

	seen                  [][]byte // the contents at the last look, and then the error in reading them
	seenSince             time.Time
	isFailing, isReported bool
}

// Load reads the files for the first time. parse gets their texts in the order of the paths.
func Load[T any](paths []string, parse func(contents [][]byte) (*T, error)) (*Files[T], error) {
	r := &Files[T]{parse: parse}
	for _, path := range paths {
		r.writers = append(r.writers, newWriter(path))
	}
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
	if seen := append(slices.Clip(contents), fmt.Append(nil, err)); !same(seen, r.seen) {
		r.seen, r.seenSince, r.isReported = seen, now, false
	}
	if same(contents, r.loaded) {
		r.isFailing = false
		return false, nil
	}
	if now.Sub(r.seenSince) < Quiet {
		return false, nil
	}
	if err == nil {
		// Bad contents are parsed again each time, as a certificate can become valid by waiting.
		err = r.takeUp(contents)
	}
	if r.isFailing = err != nil; r.isFailing && r.isReported {
		return false, nil
	}
	r.isReported = true
	return err == nil, err
}

func (r *Files[T]) takeUp(contents [][]byte) error {
	value, err := r.parse(contents)
	if err == nil {
		r.current.Store(value)
		r.loaded = contents
	}
	return err
}

// Failing reports whether the last Reload left older contents in use. It must not be called concurrently with Reload.
func (r *Files[T]) Failing() bool { return r.isFailing }

func (r *Files[T]) read() (contents [][]byte, _ error) {
	for _, w := range r.writers {
		content, err := textfile.ReadFile(w.path)
		if w.isAtWork() {
			err = cmp.Or(err, fmt.Errorf("%s: it is still open for writing, so it may be only half written", w.path))
		}
		if err != nil {
			return nil, err
		}
		contents = append(contents, content)
	}
	return contents, nil
}

func same(a, b [][]byte) bool { return slices.EqualFunc(a, b, bytes.Equal) }
