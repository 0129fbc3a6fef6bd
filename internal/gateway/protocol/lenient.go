package protocol

import (
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Loose is a string that does not bear on any call. A value of another type reads as empty.
type Loose string

// UnmarshalJSONFrom implements json.UnmarshalerFrom.
func (l *Loose) UnmarshalJSONFrom(d *jsontext.Decoder) error {
	if d.PeekKind() != '"' {
		return d.SkipValue()
	}
	return json.UnmarshalDecode(d, (*string)(l))
}

// Arguments is a call's arguments or a piece of them. Most providers send JSON in a string, and some the object itself.
type Arguments string

// UnmarshalJSONFrom implements json.UnmarshalerFrom.
func (a *Arguments) UnmarshalJSONFrom(d *jsontext.Decoder) error {
	value, err := d.ReadValue()
	if err == nil && value.Kind() == '"' {
		value, err = jsontext.AppendUnquote(nil, value)
		if err != nil {
			// Decoders differ on half of a surrogate pair. Kept as it is, it cannot pass for valid arguments.
			value, err = append(value, 0xff), nil
		}
	} else if !IsSet(value) {
		value = nil
	}
	*a = Arguments(value)
	return err
}

// AsInput returns the free text that a custom tool takes as arguments in JSON, under the name "input".
func (a Arguments) AsInput() string {
	quoted, err := jsontext.AppendQuote(nil, a)
	if err != nil {
		return "\xff"
	}
	return `{"input":` + string(quoted) + `}`
}

// Content is a string or a list of parts. Anything else reads as empty.
type Content[Part any] struct {
	Text  string
	Parts []Part
}

// UnmarshalJSONFrom implements json.UnmarshalerFrom.
func (c *Content[Part]) UnmarshalJSONFrom(d *jsontext.Decoder) error {
	switch d.PeekKind() {
	case '"':
		return json.UnmarshalDecode(d, &c.Text)
	case '[':
		return json.UnmarshalDecode(d, &c.Parts)
	}
	return d.SkipValue()
}
