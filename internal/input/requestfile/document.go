package requestfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"

	"github.com/merge-arbiter/arbiterd/internal/input/textfile"
)

// The text of one request may be well above the limit on its encoded size, as names and indents add to it.
const (
	maxJSONBytes = 128 << 20
	maxYAMLBytes = 32 << 20 // its parser takes far more memory
)

// document is a run of lines that stands or falls as one.
type document struct {
	text  []byte
	line  int
	limit int
	// wholeLists makes a JSON list one value, and not one for each element.
	wholeLists bool
}

func (d *document) add(line []byte) {
	if len(d.text) <= d.limit {
		d.text = append(d.text, line...)
	}
}

func (d *document) parts(split func(*document) (iter.Seq[part], *textfile.Error)) iter.Seq[part] {
	refusal := &textfile.Error{Line: d.line, Cause: fmt.Sprintf("the text is over %d MiB, the limit for one document; put many requests in JSON Lines", d.limit>>20)}
	if len(d.text) <= d.limit {
		var parts iter.Seq[part]
		if parts, refusal = split(d); refusal == nil {
			return parts
		}
	}
	return slices.Values([]part{{err: refusal}})
}

// lineReader adds one line of lookahead.
type lineReader struct {
	lines *textfile.Lines
	ahead []byte
	err   error
}

// peek returns the next line, or nil at the end. A line that is too long comes cut, and still makes its document so.
func (r *lineReader) peek() []byte {
	if r.ahead == nil && r.err == nil {
		r.ahead, r.err = r.lines.Next()
		if _, tooLong := errors.AsType[*textfile.Error](r.err); tooLong {
			r.err = nil
		}
	}
	return r.ahead
}

func (r *lineReader) take() []byte {
	line := r.peek()
	r.ahead = nil
	return line
}

func (r *lineReader) failed() bool { return r.err != nil && !errors.Is(r.err, io.EOF) }

func isBlankOrComment(line []byte) bool {
	text := bytes.TrimSpace(line)
	return line != nil && (len(text) == 0 || text[0] == '#')
}
