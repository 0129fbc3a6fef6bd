package requestfile

import (
	"bytes"
	"errors"
	"io"
	"iter"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/merge-arbiter/arbiterd/internal/input/requestjson"
	"github.com/merge-arbiter/arbiterd/internal/input/textfile"
)

const jsonSpace = " \t\n"

var (
	// syntaxOnly leaves repeated keys and bad Unicode to the reader of a value, which can name the field.
	syntaxOnly = []jsontext.Options{jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)}

	// No object within a request has any of these keys.
	requestOpening = regexp.MustCompile(`^\{\s*"(merge_?[nN]ode|nodes|branches|checkpoints|baselines|policy|workflow|explain|run_?[iI]d)"`)
	listOpening    = regexp.MustCompile(`^\s*\[\s*(\{|$)`)
)

// nextJSONDocument splits by the look of the lines and not by counting brackets,
// so that a broken request takes neither the next one with it nor passes in part.
func nextJSONDocument(lines *lineReader) *document {
	for isBlankOrComment(lines.peek()) || string(bytes.TrimSpace(lines.peek())) == "---" {
		lines.take()
	}
	first := lines.take()
	if first == nil {
		return nil
	}
	doc := &document{text: first, line: lines.lines.Number(), limit: maxJSONBytes}
	if len(first) > maxJSONBytes || jsontext.Value(first).IsValid(syntaxOnly...) {
		return doc
	}
	isList := listOpening.Match(first)
	previous := bytes.Trim(first, jsonSpace)
	margin := indent(first)
	for line := lines.peek(); line != nil; line = lines.peek() {
		if text := bytes.Trim(line, jsonSpace); len(text) > 0 {
			if indent(line) <= margin && (!continues(previous, text) || !isList && requestOpening.Match(text)) {
				break
			}
			previous = text
		}
		doc.add(lines.take())
	}
	return doc
}

func indent(line []byte) int { return len(line) - len(bytes.TrimLeft(line, jsonSpace)) }

// continues is true of any two neighboring lines within a valid JSON value.
func continues(previous, line []byte) bool {
	return strings.IndexByte("{[,:", previous[len(previous)-1]) >= 0 || strings.IndexByte(`}],:"`, line[0]) >= 0
}

// splitJSON checks the syntax, and returns the values that follow one another or the elements of a list.
func splitJSON(doc *document) (iter.Seq[part], *textfile.Error) {
	var parts []part
	tokens, line, counted := jsontext.NewDecoder(bytes.NewBuffer(doc.text), syntaxOnly...), doc.line, 0
	for {
		var err error
		if kind := tokens.PeekKind(); kind == ']' || kind == '[' && tokens.StackDepth() == 0 && !doc.wholeLists {
			_, err = tokens.ReadToken()
		} else if value, valueErr := tokens.ReadValue(); valueErr == nil {
			end := int(tokens.InputOffset())
			start := end - len(value)
			line, counted = line+bytes.Count(doc.text[counted:start], []byte("\n")), start
			parts = append(parts, part{json: doc.text[start:end], line: line})
		} else {
			err = valueErr
		}
		if errors.Is(err, io.EOF) {
			return slices.Values(parts), nil
		} else if err != nil {
			refusal := requestjson.SyntaxError(doc.text, err)
			refusal.Line += doc.line - 1
			return nil, refusal
		}
	}
}
