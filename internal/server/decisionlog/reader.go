package decisionlog

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
)

// LineError is a line that holds no usable record. The lines after it can still be read.
type LineError struct {
	Line int
	Err  error
}

func (e *LineError) Error() string { return fmt.Sprintf("line %d: %v", e.Line, e.Err) }

// Reader reads one log file.
type Reader struct {
	input *bufio.Reader
	line  int
}

// NewReader returns a reader of the records in input.
func NewReader(input io.Reader) *Reader { return &Reader{input: bufio.NewReader(input)} }

// Line returns the line of the last record or LineError, counted from 1.
func (r *Reader) Line() int { return r.line }

// Next returns the next record, a *LineError, io.EOF or the input's own error.
func (r *Reader) Next() (*Record, error) {
	for {
		line, err := r.input.ReadBytes('\n')
		if err != nil && (!errors.Is(err, io.EOF) || len(line) == 0) {
			return nil, err
		}
		r.line++
		// A crash can leave zeros where a file's last blocks were not yet written.
		if line = bytes.Trim(line, " \t\r\n\x00\ufeff"); len(line) == 0 {
			continue
		}
		record, err := decode(line)
		if err != nil {
			return nil, &LineError{Line: r.line, Err: err}
		}
		return record, nil
	}
}
