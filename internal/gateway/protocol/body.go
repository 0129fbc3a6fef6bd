package protocol

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// maxMembers is far above what any API takes.
const maxMembers = 256

// Body is a request, split into its members. They share the memory of the text that it was split from.
type Body []Member

// Member is a name and its value, which is not yet decoded.
type Member struct {
	Name  string
	Value jsontext.Value
}

// SplitBody finds a request's members.
func SplitBody(data []byte) (Body, error) {
	d := jsontext.NewDecoder(bytes.NewBuffer(data), anyText, jsontext.AllowDuplicateNames(true))
	if token, err := d.ReadToken(); err != nil || token.Kind() != '{' {
		return nil, errors.New("it is not a JSON object")
	}
	var body Body
	for d.PeekKind() != '}' {
		token, err := d.ReadToken()
		if err != nil {
			return nil, describe(err)
		}
		name := token.String()
		value, err := d.ReadValue()
		switch end := int(d.InputOffset()); {
		case err != nil:
			return nil, describe(err)
		case body.Get(name) != nil:
			return nil, fmt.Errorf("it repeats the key %.100q", name)
		case len(body) == maxMembers:
			return nil, fmt.Errorf("it has more than %d keys", maxMembers)
		default:
			body = append(body, Member{name, data[end-len(value) : end]})
		}
	}
	_, _ = d.ReadToken() // the brace that was peeked at
	if _, err := d.ReadToken(); !errors.Is(err, io.EOF) {
		return nil, errors.New("more text follows the JSON object")
	}
	return body, nil
}

// isNamed ignores letter case, as some servers do.
func (m Member) isNamed(name string) bool { return strings.EqualFold(m.Name, name) }

// Get returns a member's value, which is nil if there is none.
func (b Body) Get(name string) jsontext.Value {
	if i := slices.IndexFunc(b, func(member Member) bool { return member.isNamed(name) }); i >= 0 {
		return b[i].Value
	}
	return nil
}

// Has reports whether a member is there and not null.
func (b Body) Has(name string) bool { return IsSet(b.Get(name)) }

// IsTrue reports whether a member is true.
func (b Body) IsTrue(name string) bool { return b.Get(name).Kind() == 't' }

// Number returns a member that is a number. Some servers also take one in quotes.
func (b Body) Number(name string) (value float64, ok bool) {
	value, err := strconv.ParseFloat(strings.Trim(string(b.Get(name)), `"`), 64)
	return value, err == nil
}

// Text returns a member that is a string, and otherwise "".
func (b Body) Text(name string) string {
	var text Loose
	_ = b.Read(name, &text) // Any value can be read as Loose.
	return string(text)
}

// Read decodes a member, if it is there.
func (b Body) Read(name string, into any) error {
	if !b.Has(name) {
		return nil
	}
	if err := json.Unmarshal(b.Get(name), into, anyText); err != nil {
		if wrong, ok := errors.AsType[*jsontext.SyntacticError](err); ok && errors.Is(err, jsontext.ErrDuplicateName) {
			return fmt.Errorf("in %s, it repeats the key %.100q", name, wrong.JSONPointer)
		}
		return fmt.Errorf("in %s, %w", name, describe(err))
	}
	return nil
}

// Without returns a copy that lacks these members.
func (b Body) Without(names ...string) Body {
	return slices.DeleteFunc(slices.Clone(b), func(member Member) bool { return slices.ContainsFunc(names, member.isNamed) })
}

// WithoutStreaming returns a copy that lacks the members which only say how the reply is to be sent.
func (b Body) WithoutStreaming() Body { return b.Without("stream", "stream_options") }

// With returns a copy in which a member has this value.
func (b Body) With(name string, value any) Body {
	return slices.Insert(b.Without(name), 0, Member{name, Encode(value)})
}

// Pieces returns the request's JSON in pieces, so that many requests can share one copy of a conversation.
func (b Body) Pieces() [][]byte {
	pieces := [][]byte{[]byte("{")}
	for i, member := range b {
		var name []byte
		if i > 0 {
			name = append(name, ',')
		}
		name, _ = jsontext.AppendQuote(name, member.Name) // It mends a name that is not UTF-8.
		pieces = append(pieces, append(name, ':'), member.Value)
	}
	return append(pieces, []byte("}"))
}
