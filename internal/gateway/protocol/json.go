package protocol

import (
	"errors"
	"fmt"
	"io"
	"reflect"
	"slices"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// anyText lets prose hold half of a surrogate pair, as text that JavaScript has shortened often does.
var anyText = jsontext.AllowInvalidUTF8(true)

// ReadReply decodes a reply or an event. Decoders differ on repeated keys and on letter case, so it refuses the
// first, and reads the text both with and without regard to the second.
func ReadReply[T any](data []byte) (*T, error) {
	var exact T
	switch err := json.Unmarshal(data, &exact, anyText); {
	case errors.Is(err, io.ErrUnexpectedEOF):
		return nil, ErrEndedEarly
	case jsontext.Value(data).Kind() != '{':
		return nil, errors.New("it is not a JSON object")
	case err != nil:
		return nil, describe(err)
	case !mayHaveOddKey(data):
		return &exact, nil
	}
	var anyCase T
	if json.Unmarshal(data, &anyCase, anyText, json.MatchCaseInsensitiveNames(true)) != nil || !reflect.DeepEqual(&exact, &anyCase) {
		return nil, errors.New("it spells a key in another letter case")
	}
	return &exact, nil
}

// mayHaveOddKey is false only if every key is plain lower-case ASCII, so that letter case cannot matter.
// It looks at what stands in quotes before each colon, and so may take part of a text for a key.
func mayHaveOddKey(data []byte) bool {
	var isOdd, followsOdd bool // since the last quote, and between the last two
	for _, b := range data {
		switch {
		case b == '"':
			isOdd, followsOdd = false, isOdd
		case b == ':' && followsOdd:
			return true
		case 'A' <= b && b <= 'Z' || b == '\\' || b >= utf8.RuneSelf:
			isOdd = true
		}
	}
	return false
}

// describe says where JSON is wrong, in words that can be logged. A key may be part of a call's arguments, so it
// quotes only those that lead to a member which the gateway reads.
func describe(err error) error {
	if wrong, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		if errors.Is(err, jsontext.ErrDuplicateName) {
			return fmt.Errorf("it repeats a key at byte %d", wrong.ByteOffset)
		}
		return fmt.Errorf("it is not valid JSON at byte %d, or nests deeper than 10,000", wrong.ByteOffset)
	}
	if wrong, ok := errors.AsType[*json.SemanticError](err); ok {
		return fmt.Errorf("%.100q has the wrong type", wrong.JSONPointer)
	}
	return errors.New("it is not valid JSON")
}

// Footprint estimates the memory that decoding takes. Each object, and each null in a list, becomes a struct however
// short it is. What stands within a string, such as a tool's JSON result, is only copied.
func Footprint(data []byte) int {
	structs, inString, previous := 0, false, byte(0)
	for i := 0; i < len(data); i++ {
		switch b := data[i]; {
		case b == '\\':
			i++
		case b == '"':
			inString = !inString
		case inString || b <= ' ':
		default:
			if b == '{' || b == 'n' && previous != ':' {
				structs++
			}
			previous = b
		}
	}
	return 2*len(data) + 512*structs
}

// Object is JSON that the gateway writes.
type Object = map[string]any

// Encode returns a value as JSON.
func Encode(value any) []byte {
	data, err := json.Marshal(value, json.Deterministic(true), anyText)
	if err != nil {
		panic(err) // The gateway encodes only its own types, and JSON that it has checked.
	}
	return data
}

// IsSet reports whether a member is there and not null.
func IsSet(value jsontext.Value) bool { return len(value) > 0 && value.Kind() != 'n' }

// IsEmpty is also true of what some servers write in place of null.
func IsEmpty(value jsontext.Value) bool {
	return !IsSet(value) || slices.Contains([]string{`""`, "{}", "false"}, string(value))
}

// Edit returns a JSON object that has been read, with some members set. A change to nil removes its member.
func Edit(object []byte, changes Object) jsontext.Value {
	var members map[string]jsontext.Value
	if json.Unmarshal(object, &members, anyText) != nil || members == nil {
		members = map[string]jsontext.Value{} // What was read is an object, or else it was absent.
	}
	for name, value := range changes {
		if delete(members, name); value != nil {
			members[name] = Encode(value)
		}
	}
	return Encode(members)
}
