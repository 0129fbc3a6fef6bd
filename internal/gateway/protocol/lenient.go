package protocol

import (
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/merge-arbiter/arbiterd/internal/match"
	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

// Loose is a string that does not bear on any call. A value of another type reads as empty.
type Loose string

// UnmarshalJSONFrom implements json.UnmarshalerFrom.
func (l *Loose) UnmarshalJSONFrom(d *jsontext.Decoder) error {
	if d.PeekKind() != '"' {
		return d.SkipValue()
	}
	token, err := d.ReadToken()
	*l = Loose(token.String())
	return err
}

// Arguments is a call's arguments or a piece of them. Most providers send JSON in a string, and some the object itself.
type Arguments string

// UnmarshalJSONFrom implements json.UnmarshalerFrom.
func (a *Arguments) UnmarshalJSONFrom(d *jsontext.Decoder) error {
	value, err := d.ReadValue()
	*a = ArgumentsOf(value)
	return err
}

// ArgumentsOf reads a member that holds arguments.
func ArgumentsOf(value jsontext.Value) Arguments {
	if value.Kind() == '"' {
		text, err := jsontext.AppendUnquote(nil, value)
		if err != nil {
			// Decoders differ on half of a surrogate pair. With this byte it cannot pass for valid arguments.
			text = append(text, 0xff)
		}
		return Arguments(text)
	}
	if IsSet(value) {
		return Arguments(value)
	}
	return ""
}

// OrNone spells out blank arguments, which stand for none but which not every SDK can parse.
func (a Arguments) OrNone() string {
	if strings.TrimSpace(string(a)) == "" {
		return "{}"
	}
	return string(a)
}

// SameArguments reports whether two texts are the same, or are spellings of the same JSON.
func SameArguments(a, b string) bool {
	return a == b || match.Of(a, pb.ValueMatch_VALUE_MATCH_JSON).Key == match.Of(b, pb.ValueMatch_VALUE_MATCH_JSON).Key
}

// AsInput returns the free text that a custom tool takes as arguments in JSON, under the name "input".
func (a Arguments) AsInput() string {
	quoted, err := jsontext.AppendQuote(nil, a)
	if err != nil {
		return "\xff"
	}
	return `{"input":` + string(quoted) + `}`
}

// List is a list, or one object in place of it. If its elements are parts, a string is one part of text.
// Anything else reads as empty.
type List[T any] []T

// UnmarshalJSONFrom implements json.UnmarshalerFrom.
func (l *List[T]) UnmarshalJSONFrom(d *jsontext.Decoder) error {
	_, takesText := any((*T)(nil)).(textPart)
	switch kind := d.PeekKind(); {
	case kind == '[':
		return json.UnmarshalDecode(d, (*[]T)(l))
	case kind == '{':
		*l = make(List[T], 1)
		return json.UnmarshalDecode(d, &(*l)[0])
	case kind == '"' && takesText:
		*l = make(List[T], 1)
		return any(&(*l)[0]).(textPart).readText(d)
	}
	return d.SkipValue()
}
