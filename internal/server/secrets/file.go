package secrets

// File follows any other file in the same way.
type File[T any] struct{ reloading[T] }

// Follow reads a file for the first time.
func Follow[T any](path string, parse func(text []byte) (*T, error)) (*File[T], error) {
	f := &File[T]{}
	f.paths = []string{path}
	f.parse = func(contents [][]byte) (*T, error) { return parse(contents[0]) }
	_, err := f.Reload()
	return f, err
}

// Current returns the last good value.
func (f *File[T]) Current() *T { return f.current.Load() }
