// Package textfile turns the bytes of a file, as people save it, into UTF-8 text with \n line ends.
// Every reader of files goes through it.
package textfile

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"io"
	"os"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// decoder follows a byte order mark. It does not mend bad UTF-8, which could make two values equal.
func decoder() transform.Transformer {
	return transform.Chain(unicode.BOMOverride(transform.Nop), &lineEnds{})
}

// NewReader returns the text of input.
func NewReader(input io.Reader) io.Reader { return transform.NewReader(input, decoder()) }

// Decode returns the text of data, as a copy.
func Decode(data []byte) ([]byte, error) {
	text, _, err := transform.Bytes(decoder(), data)
	return text, err
}

// ReadFile returns the text of a file.
func ReadFile(path string) ([]byte, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	return Decode(data)
}

// Gunzip unpacks input if it is gzipped. It goes by the first bytes, as a pipe has no name.
func Gunzip(input io.Reader) (io.Reader, error) {
	buffered := bufio.NewReader(input)
	magic, err := buffered.Peek(2)
	if err != nil && err != io.EOF {
		return nil, err
	}
	if !bytes.Equal(magic, []byte{0x1f, 0x8b}) {
		return buffered, nil
	}
	return gzip.NewReader(buffered)
}

// lineEnds writes \n for \r\n and for a lone \r.
type lineEnds struct{ afterCR bool }

func (t *lineEnds) Reset() { t.afterCR = false }

func (t *lineEnds) Transform(dst, src []byte, _ bool) (written, read int, err error) {
	for i, b := range src {
		if written == len(dst) {
			return written, i, transform.ErrShortDst
		}
		secondHalf := t.afterCR && b == '\n'
		if t.afterCR = b == '\r'; t.afterCR {
			b = '\n'
		}
		if !secondHalf {
			dst[written] = b
			written++
		}
	}
	return written, len(src), nil
}
