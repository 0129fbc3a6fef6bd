//go:build !linux

package reload

// writer sees nobody, as only Linux tells when a file is closed.
type writer struct{ path string }

func newWriter(path string) *writer { return &writer{path} }

func (*writer) isAtWork() bool { return false }
