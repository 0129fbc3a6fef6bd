package requestfile

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// The text of one request may be well above the limit on its encoded size, as names and indents add to it.
const (
	maxJSONBytes = 128 << 20
	maxYAMLBytes = 32 << 20 // its parser takes far more memory
)

// Text returns input as UTF-8 with no byte order mark. It does not mend bad UTF-8, which could make two values equal.
func Text(input io.Reader) io.Reader {
	return transform.NewReader(input, unicode.BOMOverride(transform.Nop))
}

// lineReader reads lines with one line of lookahead.
type lineReader struct {
	input  *bufio.Reader
	ahead  []byte
	number int // of the last line taken
	err    error
}

func newLineReader(input io.Reader) *lineReader {
	return &lineReader{input: bufio.NewReaderSize(Text(input), 64<<10)}
}

// peek returns the next line with its line break, or nil at the end. It keeps only enough of a line to show it too long.
func (r *lineReader) peek() []byte {
	for more := r.ahead == nil && r.err == nil; more; {
		part, err := r.input.ReadSlice('\n')
		if len(r.ahead) <= maxJSONBytes {
			r.ahead = append(r.ahead, part...)
		}
		if more = errors.Is(err, bufio.ErrBufferFull); !more {
			r.err = err
		}
		// Files joined by cat keep their marks.
		r.ahead = bytes.TrimPrefix(r.ahead, []byte("\ufeff"))
	}
	return r.ahead
}

func (r *lineReader) take() []byte {
	line := r.peek()
	r.ahead = nil
	r.number++
	return line
}

func (r *lineReader) failed() bool { return r.err != nil && !errors.Is(r.err, io.EOF) }

func isBlankOrComment(line []byte) bool {
	text := bytes.TrimSpace(line)
	// A lone carriage return ends a comment too.
	return line != nil && (len(text) == 0 || text[0] == '#' && !bytes.ContainsRune(text, '\r'))
}

// document is a run of lines that stands or falls as one.
type document struct {
	text  []byte
	line  int
	limit int
}

func (d *document) add(line []byte) {
	if d.text == nil {
		d.text = line
	} else if len(d.text) <= d.limit {
		d.text = append(d.text, line...)
	}
}

func (d *document) checkSize() *Error {
	if len(d.text) <= d.limit {
		return nil
	}
	return &Error{Line: d.line, Cause: fmt.Sprintf("the text is over %d MiB, the limit for one document; put many requests in JSON Lines", d.limit>>20)}
}

// lineAt returns the line of the byte at offset.
func (d *document) lineAt(offset int) int {
	return d.line + bytes.Count(d.text[:offset], []byte("\n"))
}
