package decisionlog

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/merge-arbiter/arbiterd/internal/textfile"
)

// LineError is a line that holds no usable record. The lines after it can still be read.
type LineError struct {
	Line int
	Err  error
}

func (e *LineError) Error() string { return fmt.Sprintf("line %d: %v", e.Line, e.Err) }

// Reader reads one log file.
type Reader struct{ lines *textfile.Lines }

// maxLineBytes is above the longest record: a 16 MiB request and its answer, with every character escaped.
const maxLineBytes = 256 << 20

// NewReader returns a reader of the records in input.
func NewReader(input io.Reader) *Reader { return &Reader{textfile.NewLines(input, maxLineBytes)} }

// Line returns the line of the last record or LineError, counted from 1.
func (r *Reader) Line() int { return r.lines.Number() }

// Next returns the next record, a *LineError, io.EOF or the input's own error.
func (r *Reader) Next() (*Record, error) {
	for {
		line, err := r.lines.Next()
		if tooLong, ok := errors.AsType[*textfile.Error](err); ok {
			return nil, &LineError{Line: r.Line(), Err: errors.New(tooLong.Cause)}
		} else if err != nil {
			return nil, err
		}
		// A crash can leave zeros where a file's last blocks were not yet written.
		if line = bytes.Trim(line, " \t\n\x00"); len(line) == 0 {
			continue
		}
		record, err := decode(line)
		if err != nil {
			return nil, &LineError{Line: r.Line(), Err: err}
		}
		return record, nil
	}
}
