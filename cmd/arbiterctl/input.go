package main

import (
	"fmt"
	"io"
	"iter"
	"os"

	"github.com/merge-arbiter/arbiterd/internal/input/requestfile"
	"github.com/merge-arbiter/arbiterd/internal/input/textfile"
)

// open takes "-" for standard input, unpacks what is gzipped, and returns the name to use in messages.
func (c *console) open(path string) (name string, input io.ReadCloser, err error) {
	name, input = "<stdin>", io.NopCloser(c.in)
	if path != "-" {
		name = path
		if input, err = os.Open(path); err != nil {
			return name, nil, err
		}
	}
	unpacked, err := textfile.Gunzip(input)
	if err != nil {
		input.Close()
		return name, nil, fmt.Errorf("%s: %w", name, err)
	}
	return name, struct {
		io.Reader
		io.Closer
	}{unpacked, input}, nil
}

// values yields the JSON values of the files, with each file's name, and reports what cannot be read.
func (c *console) values(paths []string) iter.Seq2[string, requestfile.Value] {
	return readEach(c, paths, requestfile.Values)
}

// requests yields the files' requests, and reports what cannot be read.
func (c *console) requests(paths []string) iter.Seq2[string, *requestfile.Request] {
	return readEach(c, paths, requestfile.Read)
}

func readEach[T any](c *console, paths []string, read func(name string, input io.Reader) iter.Seq2[T, error]) iter.Seq2[string, T] {
	return func(yield func(string, T) bool) {
		readFile := func(path string) bool {
			name, input, err := c.open(path)
			if err != nil {
				c.report(err)
				return true
			}
			defer input.Close()
			for item, err := range read(name, input) {
				if err != nil {
					c.report(err)
				} else if !yield(name, item) {
					return false
				}
			}
			return true
		}
		for _, path := range paths {
			if !readFile(path) {
				return
			}
		}
	}
}
