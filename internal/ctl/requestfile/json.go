package requestfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"regexp"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v4"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/types/known/wrapperspb"

	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

const jsonSpace = " \t\r\n"

// No object within a request has any of these keys.
var requestOpening = regexp.MustCompile(`^\{\s*"(merge_?[nN]ode|nodes|branches|checkpoints|baselines|policy|workflow|explain)"`)

var listOpening = regexp.MustCompile(`^\s*\[\s*(\{|$)`)

// nextJSONDocument splits by the look of the lines and not by counting brackets,
// so that a broken request takes neither the next one with it nor passes in part.
func nextJSONDocument(lines *lineReader) *document {
	for isBlankOrComment(lines.peek()) || string(bytes.TrimSpace(lines.peek())) == "---" {
		lines.take()
	}
	if lines.peek() == nil {
		return nil
	}
	first := lines.take()
	doc := &document{text: first, line: lines.number, limit: maxJSONBytes}
	if json.Valid(first) {
		return doc
	}
	indent := len(first) - len(bytes.TrimLeft(first, jsonSpace))
	isList := listOpening.Match(first)
	previous := bytes.Trim(first, jsonSpace)
	for line := lines.peek(); line != nil; line = lines.peek() {
		text := bytes.Trim(line, jsonSpace)
		if len(text) > 0 {
			atMargin := len(line)-len(bytes.TrimLeft(line, jsonSpace)) <= indent
			if atMargin && (!continues(previous, text) || !isList && requestOpening.Match(text)) {
				break
			}
			previous = text
		}
		doc.add(lines.take())
	}
	return doc
}

// continues is true of any two neighboring lines within a valid JSON value.
func continues(previous, line []byte) bool {
	return strings.IndexByte("{[,:", previous[len(previous)-1]) >= 0 || strings.IndexByte(`}],:"`, line[0]) >= 0
}

func parseJSON(doc *document) iter.Seq2[*Request, *Error] {
	return func(yield func(*Request, *Error) bool) {
		values, refusal := splitJSON(doc)
		if refusal != nil {
			yield(nil, refusal)
			return
		}
		for _, value := range values {
			if !yield(jsonRequest(value)) {
				return
			}
		}
	}
}

// splitJSON checks the syntax and returns the values that follow one another, or the elements of a list.
func splitJSON(doc *document) ([]*document, *Error) {
	if refusal := doc.checkSize(); refusal != nil {
		return nil, refusal
	}
	values, err := readValues(doc, json.NewDecoder(bytes.NewReader(doc.text)))
	if err != nil {
		return nil, syntaxError(doc, err)
	}
	if len(values) != 1 || values[0].text[0] != '[' {
		return values, nil
	}
	list := values[0]
	decoder := json.NewDecoder(bytes.NewReader(list.text))
	if _, err = decoder.Token(); err == nil {
		values, err = readValues(list, decoder)
	}
	if err != nil {
		return nil, syntaxError(list, err)
	}
	return values, nil
}

func readValues(doc *document, decoder *json.Decoder) (values []*document, err error) {
	inList := decoder.InputOffset() > 0
	line, counted := doc.line, 0
	for !inList || decoder.More() {
		var value json.RawMessage
		if err := decoder.Decode(&value); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, err
		}
		start := int(decoder.InputOffset()) - len(value)
		line, counted = line+bytes.Count(doc.text[counted:start], []byte("\n")), start
		values = append(values, &document{text: value, line: line})
	}
	return values, nil
}

func syntaxError(doc *document, err error) *Error {
	syntax, ok := errors.AsType[*json.SyntaxError](err)
	if !ok {
		last := doc.lineAt(len(bytes.TrimRight(doc.text, jsonSpace)))
		return &Error{Line: last, Cause: "not valid JSON: it ends before all its brackets and quotes are closed"}
	}
	offset := min(max(int(syntax.Offset)-1, 0), len(doc.text)-1)
	cause := syntax.Error()
	before := bytes.TrimRight(doc.text[:offset], jsonSpace)
	switch found := doc.text[offset]; {
	case found == '\n' || found == '\r':
		cause = "the line ends in the middle of a value"
	case (found == '}' || found == ']') && bytes.HasSuffix(before, []byte(",")):
		offset, cause = len(before)-1, "a comma comes before a closing bracket"
	case found >= utf8.RuneSelf:
		r, _ := utf8.DecodeRune(doc.text[offset:])
		cause = fmt.Sprintf("the character %#U is outside of straight double quotes", r)
	}
	column := utf8.RuneCount(doc.text[bytes.LastIndexByte(doc.text[:offset], '\n')+1:offset]) + 1
	return &Error{Line: doc.lineAt(offset), Cause: fmt.Sprintf("not valid JSON at column %d: %s", column, cause)}
}

func jsonRequest(doc *document) (*Request, *Error) {
	tree := func() (*yaml.Node, *Error) {
		builder := treeBuilder{doc: doc, decoder: json.NewDecoder(bytes.NewReader(doc.text)), line: doc.line}
		builder.decoder.UseNumber()
		return builder.next()
	}
	// Programs write plain protobuf JSON, which needs no tree unless the rules refuse it.
	message := &pb.ArbitrateRequest{}
	if bytes.Count(doc.text, []byte("{")) > maxElements || protojson.Unmarshal(doc.text, message) != nil {
		root, refusal := tree()
		if refusal != nil {
			return nil, refusal
		}
		if message, refusal = decodeRequest(root); refusal != nil {
			return nil, refusal
		}
	}
	return &Request{Message: message, Line: doc.line, tree: tree}, nil
}

// treeBuilder gives valid JSON the tree that YAML has. The YAML parser would refuse some JSON, such as surrogate pairs.
type treeBuilder struct {
	doc      *document
	decoder  *json.Decoder
	offset   int // of the end of the last token
	line     int
	elements int
}

func (b *treeBuilder) token() (json.Token, *Error) {
	token, err := b.decoder.Token()
	if err != nil {
		return nil, syntaxError(b.doc, err)
	}
	raw := b.doc.text[b.offset:b.decoder.InputOffset()]
	b.offset += len(raw)
	b.line += bytes.Count(raw, []byte("\n"))
	// encoding/json mends broken text, which could make two values equal.
	if text, _ := token.(string); strings.ContainsRune(text, utf8.RuneError) &&
		protojson.Unmarshal(bytes.TrimLeft(raw, jsonSpace+",:"), &wrapperspb.StringValue{}) != nil {
		return nil, &Error{Line: b.line, Cause: "a string is not valid Unicode; save the file as UTF-8"}
	}
	return token, nil
}

func (b *treeBuilder) next() (*yaml.Node, *Error) {
	token, refusal := b.token()
	if refusal != nil {
		return nil, refusal
	}
	node := &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Line: b.line}
	switch token {
	case nil:
		node.Tag = nullTag
		return node, nil
	case json.Delim('{'):
		node.Kind = yaml.MappingNode
	case json.Delim('['):
		node.Kind = yaml.SequenceNode
	default:
		node.Value = fmt.Sprint(token)
		return node, nil
	}
	for b.decoder.More() {
		if node.Kind == yaml.SequenceNode {
			if b.elements++; b.elements > maxElements {
				return nil, &Error{Line: b.line, Cause: tooManyElements}
			}
		}
		child, refusal := b.next()
		if refusal != nil {
			return nil, refusal
		}
		node.Content = append(node.Content, child)
	}
	_, refusal = b.token()
	return node, refusal
}
