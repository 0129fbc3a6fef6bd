package tools

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/merge-arbiter/arbiterd/internal/match"
	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

// Limits on one JSON text: a call's arguments or a schema.
const (
	MaxDepth  = 64
	MaxValues = 200_000
)

// decode reads one JSON text into maps, slices, strings, booleans and nil. A number stays a jsontext.Value, so that
// it keeps every digit. A repeated key is an error, as programs differ on which of the two counts.
func decode(text string) (any, error) {
	d := decoder{Decoder: jsontext.NewDecoder(bytes.NewBufferString(text))}
	value, err := d.value()
	if err != nil {
		return nil, err
	}
	if _, err := d.ReadToken(); !errors.Is(err, io.EOF) {
		return nil, errors.New("more text follows the JSON value")
	}
	return value, nil
}

type decoder struct {
	*jsontext.Decoder
	values int
}

func (d *decoder) value() (any, error) {
	token, err := d.ReadToken()
	if err != nil {
		return nil, err
	}
	if d.values++; d.values > MaxValues || d.StackDepth() > MaxDepth {
		return nil, fmt.Errorf("the JSON nests deeper than %d or has more than %d values", MaxDepth, MaxValues)
	}
	switch token.Kind() {
	case '{':
		return d.object()
	case '[':
		return d.list()
	case '"':
		return token.String(), nil
	case '0':
		return jsontext.Value(token.String()), nil
	case 'n':
		return nil, nil
	}
	return token.Bool(), nil
}

func (d *decoder) object() (any, error) {
	object := map[string]any{}
	for d.PeekKind() != '}' {
		token, err := d.ReadToken()
		if err != nil {
			return nil, err
		}
		name := token.String()
		if object[name], err = d.value(); err != nil {
			return nil, err
		}
	}
	_, err := d.ReadToken()
	return object, err
}

func (d *decoder) list() (any, error) {
	list := []any{}
	for d.PeekKind() != ']' {
		element, err := d.value()
		if err != nil {
			return nil, err
		}
		list = append(list, element)
	}
	_, err := d.ReadToken()
	return list, err
}

// embedded returns the object or list that a string spells. Some frameworks accept an argument in that form.
func embedded(text string) (value any, ok bool) {
	if text = strings.TrimSpace(text); !strings.HasPrefix(text, "{") && !strings.HasPrefix(text, "[") {
		return nil, false
	}
	value, err := decode(text)
	return value, err == nil
}

func decodeArguments(call Call) (map[string]any, error) {
	if call.UnknownKind {
		return nil, fmt.Errorf("%q is a kind of call that the gateway does not know", call.Name)
	}
	if strings.TrimSpace(call.Arguments) == "" {
		return map[string]any{}, nil
	}
	value, err := decode(call.Arguments)
	if err != nil {
		return nil, fmt.Errorf("the arguments of %q cannot be read: %w", call.Name, err)
	}
	arguments, ok := value.(map[string]any)
	if !ok {
		return nil, fmt.Errorf("the arguments of %q are not a JSON object", call.Name)
	}
	return arguments, nil
}

// walk visits the members of every object in value, at any depth.
func walk(value any, visit func(name string, member any)) {
	switch value := value.(type) {
	case []any:
		for _, element := range value {
			walk(element, visit)
		}
	case map[string]any:
		for name, member := range value {
			visit(name, member)
			walk(member, visit)
		}
	}
}

// matchKey is equal for JSON texts that the arbiter takes for one value.
func matchKey(text string) string { return match.Of(text, pb.ValueMatch_VALUE_MATCH_JSON).Key }
