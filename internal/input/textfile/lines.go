package textfile

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"iter"
)

// Lines reads a text one line at a time, in bounded memory.
type Lines struct {
	input  *bufio.Reader
	limit  int
	number int
}

// NewLines returns the lines of input's text. The limit is in bytes, for one line.
func NewLines(input io.Reader, limit int) *Lines {
	return &Lines{input: bufio.NewReaderSize(NewReader(input), 64<<10), limit: limit}
}

// Number returns the number of the last line read, counted from 1.
func (l *Lines) Number() int { return l.number }

// Next returns a line with its \n, if it has one, or io.EOF, or the input's own error.
// For a line over the limit it returns its start and an *Error, and the lines after it can still be read.
func (l *Lines) Next() ([]byte, error) {
	var line []byte
	err := bufio.ErrBufferFull
	for errors.Is(err, bufio.ErrBufferFull) {
		var part []byte
		if part, err = l.input.ReadSlice('\n'); len(line) <= l.limit {
			line = append(line, part...)
		}
	}
	if err != nil && (err != io.EOF || len(line) == 0) {
		return nil, err
	}
	l.number++
	if len(line) > l.limit {
		return line, &Error{Line: l.number, Cause: fmt.Sprintf("the line is over the limit of %d MiB", l.limit>>20)}
	}
	// Files joined by cat keep their byte order marks.
	return bytes.TrimPrefix(line, []byte("\ufeff")), nil
}

// Filled yields the lines that are not blank, trimmed. An error is the last thing that it yields.
func (l *Lines) Filled() iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		for {
			line, err := l.Next()
			if line = bytes.TrimSpace(line); err == nil && len(line) == 0 {
				continue
			}
			if errors.Is(err, io.EOF) || !yield(line, err) || err != nil {
				return
			}
		}
	}
}
