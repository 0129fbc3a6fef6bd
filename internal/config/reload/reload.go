// Package reload follows files that may change while the daemon runs.
package reload

import (
	"bytes"
	"slices"
	"sync/atomic"

	"github.com/merge-arbiter/arbiterd/internal/input/textfile"
)

// Files holds the last good value parsed from a set of files. It compares contents, so it sees
// an edit, a rename and Kubernetes' swap of a symbolic link alike.
type Files[T any] struct {
	paths []string
	parse func(contents [][]byte) (*T, error)

	current atomic.Pointer[T]
	loaded  [][]byte // the contents behind current
	failed  [][]byte // the contents last reported as bad
}

// Load reads the files for the first time. parse gets their texts in the order of the paths.
func Load[T any](paths []string, parse func(contents [][]byte) (*T, error)) (*Files[T], error) {
	r := &Files[T]{paths: paths, parse: parse}
	_, err := r.Reload()
	return r, err
}

// LoadOne is Load for a single file.
func LoadOne[T any](path string, parse func(text []byte) (*T, error)) (*Files[T], error) {
	return Load([]string{path}, func(contents [][]byte) (*T, error) { return parse(contents[0]) })
}

// Current returns the last good value.
func (r *Files[T]) Current() *T { return r.current.Load() }

// Reload looks at the files again and reports whether it took up new contents. On failure the last
// good value stays, and the error is returned once for each state of the files.
// It must not be called concurrently with itself.
func (r *Files[T]) Reload() (bool, error) {
	contents, err := r.readSteady()
	if err == nil && same(contents, r.loaded) {
		r.failed = nil
		return false, nil
	}
	var value *T
	if err == nil {
		// Bad contents are parsed again each time, as a certificate can become valid by waiting.
		value, err = r.parse(contents)
	}
	if err != nil {
		if same(contents, r.failed) {
			return false, nil
		}
		r.failed = contents
		return false, err
	}
	r.current.Store(value)
	r.loaded, r.failed = contents, nil
	return true, nil
}

// Failing reports whether the last Reload left older contents in use. It must not be called concurrently with Reload.
func (r *Files[T]) Failing() bool { return r.failed != nil }

// readSteady reads until two passes agree, so that a swap between two files does not pair an old
// certificate with a new key.
func (r *Files[T]) readSteady() (contents [][]byte, err error) {
	for range 4 {
		before := contents
		if contents, err = r.read(); same(contents, before) {
			break
		}
	}
	return contents, err
}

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
