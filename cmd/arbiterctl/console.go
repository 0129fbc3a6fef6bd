package main

import (
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/merge-arbiter/arbiterd/internal/ctl/render"
	"github.com/merge-arbiter/arbiterd/internal/evidence"
	"github.com/merge-arbiter/arbiterd/internal/input/requestfile"
	"github.com/merge-arbiter/arbiterd/internal/input/textfile"
	"github.com/merge-arbiter/arbiterd/internal/printable"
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

// printAs prints the text, which is safe to show, or each value as a line of JSON if that is the output asked for.
func (c *console) printAs(output, text string, values ...any) error {
	if output != "json" {
		return c.print(text, nil)
	}
	for _, value := range values {
		if err := c.print(render.JSONLine(value)); err != nil {
			return err
		}
	}
	return nil
}

// refused reports err on the request's own line if the request is at fault.
func (c *console) refused(request *requestfile.Request, err error) bool {
	refusal, ok := errors.AsType[*evidence.Error](err)
	if ok {
		c.badInput(request.Refuse(refusal.Field, refusal.Cause))
	}
	return ok
}

func progressEvery(interval time.Duration, out io.Writer, things string) func(done, total int) {
	last := time.Now()
	return func(done, total int) {
		if time.Since(last) >= interval {
			last = time.Now()
			fmt.Fprintf(out, "Played %d of %d %s.\n", done, total, things)
		}
	}
}
