package main

import (
	"errors"
	"fmt"
	"io"
	"iter"
	"os"

	"github.com/merge-arbiter/arbiterd/internal/ctl/render"
	"github.com/merge-arbiter/arbiterd/internal/ctl/requestfile"
	"github.com/merge-arbiter/arbiterd/internal/evidence"
	"github.com/merge-arbiter/arbiterd/internal/printable"
	"github.com/merge-arbiter/arbiterd/internal/textfile"
)

const (
	exitOK          = 0
	exitCouldNotRun = 1
	exitBadInput    = 2
	exitProvisional = 3
	exitReexpand    = 4
	exitEscalate    = 5
	exitChanged     = 3 // of replay
)

// console is a command's standard streams, and what it has to tell by its exit status.
type console struct {
	in       io.Reader
	out, err io.Writer

	failed  bool
	bad     int // inputs reported
	outcome int // the status if nothing went wrong
}

func (c *console) status() int {
	switch {
	case c.failed:
		return exitCouldNotRun
	case c.bad > 0:
		return exitBadInput
	}
	return c.outcome
}

// usageError is a fault in the command line.
type usageError struct{ error }

func (e usageError) Error() string { return "arbiterctl: " + e.error.Error() + " (see --help)" }

// report prints an error, as bad input if its type says so and otherwise as a failure to run.
func (c *console) report(err error) {
	_, inFile := errors.AsType[*textfile.Error](err)
	_, inFlags := errors.AsType[usageError](err)
	if inFile || inFlags {
		c.badInput(err)
		return
	}
	c.failed = true
	fmt.Fprintln(c.err, "arbiterctl:", printable.Text(err.Error()))
}

func (c *console) badInput(err error) {
	c.bad++
	fmt.Fprintln(c.err, printable.Text(err.Error()))
}

// print takes text that is already safe to show, with the error of making it.
func (c *console) print(text string, err error) error {
	if err == nil {
		_, err = io.WriteString(c.out, text)
	}
	return err
}

// printAs prints the text, which is safe to show, or the value as a line of JSON if that is the output asked for.
func (c *console) printAs(output, text string, value any) error {
	if output == "json" {
		return c.print(render.JSONLine(value))
	}
	return c.print(text, nil)
}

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

// refused reports err on the request's own line if the request is at fault.
func (c *console) refused(request *requestfile.Request, err error) bool {
	refusal, ok := errors.AsType[*evidence.Error](err)
	if ok {
		c.badInput(request.Refuse(refusal.Field, refusal.Cause))
	}
	return ok
}
