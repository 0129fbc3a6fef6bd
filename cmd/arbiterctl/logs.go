package main

import (
	"errors"
	"fmt"
	"iter"
	"os"
	"path/filepath"

	"github.com/merge-arbiter/arbiterd/internal/ctl/logfile"
	"github.com/merge-arbiter/arbiterd/internal/ctl/render"
	"github.com/merge-arbiter/arbiterd/internal/ctl/search"
	"github.com/merge-arbiter/arbiterd/internal/input/textfile"
	"github.com/merge-arbiter/arbiterd/internal/printable"
)

// filesAt lists a directory's files, since the daemon's image has no shell to do it.
func filesAt(path string) []string {
	entries, err := os.ReadDir(path)
	if err != nil || path == "-" {
		return []string{path}
	}
	var files []string
	for _, entry := range entries {
		if entry.Type().IsRegular() {
			files = append(files, filepath.Join(path, entry.Name()))
		}
	}
	return files
}

// records yields the records of a decision log's files, as logfile.Records does.
func (c *console) records(paths []string) iter.Seq2[logfile.Record, error] {
	return func(yield func(logfile.Record, error) bool) {
		var files []logfile.File
		for _, given := range paths {
			for _, path := range filesAt(given) {
				name, input, err := c.open(path)
				if err != nil {
					yield(logfile.Record{}, err)
					return
				}
				defer input.Close()
				files = append(files, logfile.File{Name: name, Input: input})
			}
		}
		logfile.Records(files)(yield)
	}
}

// search calls found for each logged decision that fits. Lines that hold no record do not spoil the answer to
// "what happened", so they get a warning and no exit status.
func (c *console) search(paths []string, filter *search.Filter, found func(*search.Entry) error) error {
	const mostWarnings = 3
	searching, records, skipped := search.New(filter), 0, 0
	for record, err := range c.records(paths) {
		if _, badLine := errors.AsType[*textfile.Error](err); badLine {
			if skipped++; skipped <= mostWarnings {
				fmt.Fprintln(c.err, printable.Text(err.Error()))
			}
			continue
		} else if err != nil {
			return err
		}
		records++
		for _, entry := range searching.Take(record) {
			if err := found(entry); err != nil {
				return err
			}
		}
	}
	if skipped > 0 {
		fmt.Fprintf(c.err, "Passed over %s with no usable record.\n", render.Count(skipped, "line"))
	}
	if records == 0 {
		// The wrong file must not pass for a quiet night.
		return usageError{errors.New("the log has no record; give the file that arbiterd's --decision-log names")}
	}
	return nil
}
