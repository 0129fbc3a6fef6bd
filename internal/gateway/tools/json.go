package tools

import (
	"errors"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/merge-arbiter/arbiterd/internal/match"
	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

// Limits on one JSON text: a call's arguments or a schema.
const (
	MaxDepth  = 64
	MaxValues = 200_000
)

var errTooLarge = fmt.Errorf("the JSON nests deeper than %d or has more than %d values", MaxDepth, MaxValues)

// decode reads one JSON text into maps, slices, strings, booleans and nil. A number stays a jsontext.Value, so that
// it keeps every digit. A repeated key is an error, as programs differ on which of the two counts.
func decode(text string) (value any, err error) {
	count := 0
	err = json.Unmarshal([]byte(text), &value, json.WithUnmarshalers(json.UnmarshalFromFunc(func(d *jsontext.Decoder, into *any) error {
		if count++; count > MaxValues || d.StackDepth() > MaxDepth {
			return errTooLarge
		}
		if d.PeekKind() == '0' {
			*into = jsontext.Value(nil)
		}
		return errors.ErrUnsupported // So the value is decoded as usual, into the type that it now has.
	})))
	if errors.Is(err, errTooLarge) {
		return nil, errTooLarge // The library's words would name Go's types.
	}
	return value, err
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

// walk visits a value and all within it, each with its key if it is the member of an object.
func walk(name string, value any, visit func(name string, value any)) {
	visit(name, value)
	switch value := value.(type) {
	case []any:
		for _, element := range value {
			walk("", element, visit)
		}
	case map[string]any:
		for name, member := range value {
			walk(name, member, visit)
		}
	}
}

// matchKey is equal for JSON texts that the arbiter takes for one value.
func matchKey(text string) string { return match.Of(text, pb.ValueMatch_VALUE_MATCH_JSON).Key }
