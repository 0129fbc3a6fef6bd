// Package requestjson reads a request from JSON as people write it. Beyond protobuf's own JSON it takes short enum
// names, any spelling of a field's name, a bare number as text and a lone id as a list, and its errors name the field.
package requestjson

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/merge-arbiter/arbiterd/internal/input/textfile"
	"github.com/merge-arbiter/arbiterd/internal/printable"
)

// Admit is called before each element of a list is built. Its error stops the reading.
type Admit func(list protoreflect.FieldDescriptor) error

// Unmarshal fills an empty message from an object, or from a list of one object. It holds nothing but the message.
// Its error is a *textfile.Error, which wraps admit's if that was the cause.
func Unmarshal(text []byte, into proto.Message, admit Admit) error {
	return UnmarshalAt(1, text, into, admit)
}

// UnmarshalAt is Unmarshal for a text that starts on the given line of a file.
func UnmarshalAt(line int, text []byte, into proto.Message, admit Admit) error {
	d := decoder{tokens: newTokens(text), text: text, linesBefore: line - 1, admit: admit}
	if refusal := d.document(into.ProtoReflect()); refusal != nil {
		refusal.Line += d.linesBefore
		return refusal
	}
	return nil
}

// newTokens leaves repeated keys to Unmarshal, which knows every spelling of them.
func newTokens(text []byte) *jsontext.Decoder {
	return jsontext.NewDecoder(bytes.NewBuffer(text), jsontext.AllowDuplicateNames(true))
}

type decoder struct {
	tokens      *jsontext.Decoder
	text        []byte
	linesBefore int
	admit       Admit
}

func (d *decoder) document(into protoreflect.Message) *textfile.Error {
	listed := d.skip('[')
	if refusal := d.message(into); refusal != nil {
		return refusal
	}
	if listed && !d.skip(']') {
		return d.expected("the end of the list after one request")
	}
	if _, err := d.tokens.ReadToken(); err == nil {
		return d.refuse("more follows the request; send one at a time")
	} else if !errors.Is(err, io.EOF) {
		return SyntaxError(d.text, err)
	}
	return nil
}

func (d *decoder) message(into protoreflect.Message) *textfile.Error {
	fields := into.Descriptor().Fields()
	if !d.skip('{') {
		return d.expected("an object with fields among " + fieldNames(fields))
	}
	seenAt := make([]int64, fields.Len())
	for !d.skip('}') {
		key, err := d.tokens.ReadToken()
		if err != nil {
			return SyntaxError(d.text, err)
		}
		field := findField(fields, key.String())
		if field == nil {
			return within(printable.Clip(key.String(), 60), d.refuse("unknown field; the fields here are %s", fieldNames(fields)))
		}
		if offset := seenAt[field.Index()]; offset > 0 {
			return within(string(field.Name()), d.refuse("already set on line %d", d.linesBefore+lineAt(d.text, offset)))
		}
		seenAt[field.Index()] = d.tokens.InputOffset()
		if refusal := d.field(into, field); refusal != nil {
			return within(string(field.Name()), refusal)
		}
	}
	return nil
}

func (d *decoder) field(into protoreflect.Message, field protoreflect.FieldDescriptor) *textfile.Error {
	if d.skip('n') {
		return nil
	}
	if oneof := field.ContainingOneof(); oneof != nil && into.WhichOneof(oneof) != nil {
		return d.refuse("cannot be set together with %s", into.WhichOneof(oneof).Name())
	}
	if field.IsList() {
		return d.list(into.Mutable(field).List(), field)
	}
	value, refusal := d.value(field, into.NewField(field))
	if refusal == nil {
		into.Set(field, value)
	}
	return refusal
}

func (d *decoder) list(into protoreflect.List, field protoreflect.FieldDescriptor) *textfile.Error {
	bracketed := d.skip('[')
	if !bracketed && field.Message() != nil {
		return d.expected("a list")
	}
	for bracketed && !d.skip(']') || !bracketed && into.Len() == 0 {
		if err := d.admit(field); err != nil {
			return &textfile.Error{Line: lineAt(d.text, d.tokens.InputOffset()), Cause: err.Error(), Err: err}
		}
		value, refusal := d.value(field, into.NewElement())
		if refusal != nil {
			return within(fmt.Sprintf("[%d]", into.Len()), refusal)
		}
		into.Append(value)
	}
	return nil
}

// value goes by the field's type, and never by the look of the text.
func (d *decoder) value(field protoreflect.FieldDescriptor, empty protoreflect.Value) (protoreflect.Value, *textfile.Error) {
	if field.Message() != nil && field.Message().FullName() != durationName {
		return empty, d.message(empty.Message())
	}
	if kind := d.tokens.PeekKind(); kind == '{' || kind == '[' || kind == 'n' {
		return empty, d.expected(expectation(field))
	}
	token, err := d.tokens.ReadToken()
	if err != nil {
		return empty, SyntaxError(d.text, err)
	}
	if value, ok := parseScalar(token.String(), field); ok {
		return value, nil
	}
	return empty, d.refuse("expected %s, but found %s", expectation(field), describe(token))
}

// skip reads the next token if it is of the kind. A broken one stays, for the next read to report.
func (d *decoder) skip(kind jsontext.Kind) bool {
	if d.tokens.PeekKind() != kind {
		return false
	}
	_, err := d.tokens.ReadToken()
	return err == nil
}

// expected refuses the next token.
func (d *decoder) expected(what string) *textfile.Error {
	token, err := d.tokens.ReadToken()
	if err != nil {
		return SyntaxError(d.text, err)
	}
	return d.refuse("expected %s, but found %s", what, describe(token))
}

func (d *decoder) refuse(format string, args ...any) *textfile.Error {
	return &textfile.Error{Line: lineAt(d.text, d.tokens.InputOffset()), Cause: fmt.Sprintf(format, args...)}
}

// within prefixes the path on the way out, so that a valid request never pays for it.
func within(parent string, refusal *textfile.Error) *textfile.Error {
	if refusal.Field != "" && refusal.Field[0] != '[' {
		parent += "."
	}
	refusal.Field = parent + refusal.Field
	return refusal
}

var separators = strings.NewReplacer("_", "", "-", "", " ", "")

// Fold makes node_id, nodeId and Node-ID one name.
func Fold(name string) string { return strings.ToLower(separators.Replace(name)) }

func findField(fields protoreflect.FieldDescriptors, name string) protoreflect.FieldDescriptor {
	if field := fields.ByName(protoreflect.Name(name)); field != nil {
		return field
	}
	name = Fold(name)
	for i := range fields.Len() {
		if strings.EqualFold(fields.Get(i).JSONName(), name) {
			return fields.Get(i)
		}
	}
	return nil
}

func fieldNames(fields protoreflect.FieldDescriptors) string {
	names := make([]string, fields.Len())
	for i := range names {
		names[i] = string(fields.Get(i).Name())
	}
	return strings.Join(names, ", ")
}

func describe(token jsontext.Token) string {
	switch token.Kind() {
	case '{':
		return "an object"
	case '[', ']':
		return "a list"
	case 'n':
		return "nothing"
	}
	return fmt.Sprintf("%q", printable.Clip(token.String(), 40))
}
