// Package logfile reads a decision log that is spread over rotated files, and gives the rules that decided its records.
package logfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"
	"time"

	"github.com/merge-arbiter/arbiterd/internal/decisionlog"
	"github.com/merge-arbiter/arbiterd/internal/input/textfile"
)

// File is an open log file.
type File struct {
	Name  string
	Input io.Reader
	start time.Time
}

// Record is a record and where it stands.
type Record struct {
	*decisionlog.Record
	File string
	Line int
}

// Records yields the files' records of votes, the oldest file first, as a shell lists rotated logs newest first.
// A line that cannot be used is a *textfile.Error, and the reading goes on. Any other error is the last thing yielded.
func Records(files []File) iter.Seq2[Record, error] {
	return func(yield func(Record, error) bool) {
		for i := range files {
			if err := files[i].findStart(); err != nil {
				yield(Record{}, err)
				return
			}
		}
		slices.SortStableFunc(files, func(a, b File) int { return a.start.Compare(b.start) })
		for _, file := range files {
			for record, err := range records(file.Name, file.Input) {
				if !yield(record, err) || isFinal(err) {
					return
				}
			}
		}
	}
}

func isFinal(err error) bool {
	_, badLine := errors.AsType[*textfile.Error](err)
	return err != nil && !badLine
}

func records(name string, input io.Reader) iter.Seq2[Record, error] {
	return func(yield func(Record, error) bool) {
		for reader, more := decisionlog.NewReader(input), true; more; {
			record, err := reader.Next()
			if bad, ok := errors.AsType[*textfile.Error](err); ok {
				bad.File = name
			} else if errors.Is(err, io.EOF) {
				return
			} else if errors.Is(err, io.ErrUnexpectedEOF) {
				// This is a packed file's torn last line.
				more, err = false, &textfile.Error{File: name, Line: reader.Line() + 1, Cause: "the gzipped file is cut off here"}
			} else if err != nil {
				more, err = false, fmt.Errorf("%s: %w", name, err)
			}
			if err == nil && record.IsOfHold() {
				continue
			}
			more = yield(Record{record, name, reader.Line()}, err) && more
		}
	}
}

// findStart puts back what it reads, since the input may be a pipe.
func (f *File) findStart() error {
	var head bytes.Buffer
	input := io.TeeReader(f.Input, &head)
	f.Input = io.MultiReader(&head, f.Input)
	for record, err := range records(f.Name, input) {
		if isFinal(err) {
			return err
		} else if err == nil {
			f.start = record.Time
		}
		// A file can begin with lines that are no records, but not with many.
		if err == nil || record.Line > 100 {
			break
		}
	}
	return nil
}
