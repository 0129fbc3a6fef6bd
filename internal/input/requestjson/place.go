package requestjson

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/merge-arbiter/arbiterd/internal/input/textfile"
)

func lineAt(text []byte, offset int64) int { return 1 + bytes.Count(text[:offset], []byte("\n")) }

// SyntaxError places the error of a decoder that read text from its start.
func SyntaxError(text []byte, err error) *textfile.Error {
	syntax, ok := errors.AsType[*jsontext.SyntacticError](err)
	if !ok || errors.Is(err, io.ErrUnexpectedEOF) {
		last := lineAt(text, int64(len(bytes.TrimRight(text, " \t\n"))))
		return &textfile.Error{Line: last, Cause: "not valid JSON: it ends before all its brackets and quotes are closed"}
	}
	before, rest := text[:syntax.ByteOffset], text[syntax.ByteOffset:]
	cause := syntax.Err.Error()
	trimmed, comma := bytes.CutSuffix(bytes.TrimRight(before, " \t\n"), []byte(","))
	switch found, size := utf8.DecodeRune(rest); {
	case found == '\n':
		cause = "the line ends in the middle of a value"
	case comma && (found == '}' || found == ']'):
		before, cause = trimmed, "a comma comes before a closing bracket"
	case found == utf8.RuneError && size == 1:
		cause = "the text is not valid Unicode; save the file as UTF-8"
	case found >= utf8.RuneSelf:
		cause = fmt.Sprintf("the character %#U is outside of straight double quotes", found)
	}
	column := utf8.RuneCount(before[bytes.LastIndexByte(before, '\n')+1:]) + 1
	return &textfile.Error{Line: lineAt(text, int64(len(before))), Cause: fmt.Sprintf("not valid JSON at column %d: %s", column, cause)}
}

// LineOf follows a path such as "branches[2].node_id" as far as the text spells it out, and returns that line.
func LineOf(text []byte, path string) int {
	want := "/" + strings.NewReplacer("[", "/", "]", "", ".", "/").Replace(Fold(path)) + "/"
	tokens := newTokens(text)
	reached, offset := 0, int64(0)
	for reached < len(want) {
		if _, err := tokens.ReadToken(); err != nil {
			break
		}
		if here := Fold(string(tokens.StackPointer())) + "/"; len(here) > reached && strings.HasPrefix(want, here) {
			reached, offset = len(here), tokens.InputOffset()
		}
	}
	return lineAt(text, offset)
}
