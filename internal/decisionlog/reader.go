package decisionlog

import (
	"bytes"
	"io"

	"github.com/merge-arbiter/arbiterd/internal/input/textfile"
)

// Reader reads one log file.
type Reader struct{ lines *textfile.Lines }

// maxLineBytes is above the longest record: a 16 MiB request and its answer, with every character escaped.
const maxLineBytes = 256 << 20

// NewReader returns a reader of the records in input.
func NewReader(input io.Reader) *Reader { return &Reader{textfile.NewLines(input, maxLineBytes)} }

// Line returns the line of the last record or bad line, counted from 1.
func (r *Reader) Line() int { return r.lines.Number() }

// Next returns the next record, io.EOF or the input's own error. For a line that holds no usable record it
// returns a *textfile.Error, and the lines after it can still be read.
func (r *Reader) Next() (*Record, error) {
	for {
		line, err := r.lines.Next()
		if err != nil {
			return nil, err
		}
		// A crash can leave zeros where a file's last blocks were not yet written.
		if line = bytes.Trim(line, " \t\n\x00"); len(line) == 0 {
			continue
		}
		record, err := decode(line)
		if err != nil {
			return nil, &textfile.Error{Line: r.Line(), Cause: err.Error()}
		}
		return record, nil
	}
}
