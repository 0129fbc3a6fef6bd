package client

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/big"
	"reflect"
	"slices"
	"strings"
	"unicode/utf8"
)

// freeze encodes a value, and refuses one that thaw would not bring back.
func freeze[T any](value T) ([]byte, error) {
	data, err := encode(value)
	if err != nil {
		return nil, err
	}
	if string(data) == "{}" && isOpaque(reflect.TypeOf(value)) {
		return nil, fmt.Errorf("%w: %T has no exported fields, so all its values would look alike", ErrEmptyBallot, value)
	}
	thawed, err := thaw[T](data)
	if err != nil {
		return nil, err
	}
	again, err := encode(thawed)
	if err != nil {
		return nil, err
	}
	// A type that encodes itself may have had bytes replaced, which JSON spells as an escape only the first time.
	replaced := bytes.Count(data, []byte(`\ufffd`)) > bytes.Count(again, []byte(`\ufffd`))
	if replaced || !bytes.Equal(data, again) && canonical(data, nil) != canonical(again, nil) {
		return nil, fmt.Errorf("a %T changes when it is copied through JSON; use concrete types, and []byte for bytes", value)
	}
	return data, nil
}

func encode[T any](value T) ([]byte, error) {
	data, err := json.Marshal(value)
	if bytes.Contains(data, []byte(`\ufffd`)) || bytes.Contains(data, []byte(escapeMark)) {
		return json.Marshal(mapStrings(value, escapeString))
	}
	return data, err
}

func thaw[T any](data []byte) (value T, err error) {
	if err = json.Unmarshal(data, &value); err == nil && bytes.Contains(data, []byte(escapeMark)) {
		value = mapStrings(value, unescapeString)
	}
	return value, err
}

func isOpaque(t reflect.Type) bool {
	if t.Kind() == reflect.Pointer {
		return isOpaque(t.Elem())
	}
	return t.Kind() == reflect.Struct && t.NumField() > 0 && !slices.ContainsFunc(reflect.VisibleFields(t), reflect.StructField.IsExported)
}

// isFieldless reports whether JSON spells every value of a type as an empty object.
func isFieldless(t reflect.Type) bool {
	if t.Kind() == reflect.Pointer {
		return isFieldless(t.Elem())
	}
	return t.Kind() == reflect.Struct && !slices.ContainsFunc(reflect.VisibleFields(t), func(field reflect.StructField) bool {
		return field.IsExported() && field.Tag.Get("json") != "-"
	})
}

// canonical spells JSON with sorted keys, no white space and no volatile fields. Other text is returned as it is.
func canonical(data []byte, volatile []string) string {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	var tree any
	if !utf8.Valid(data) || !json.Valid(data) || decoder.Decode(&tree) != nil {
		return string(data)
	}
	spelled, _ := json.Marshal(tidy(tree, volatile)) // what was just decoded can be encoded
	return string(spelled)
}

func tidy(tree any, volatile []string) any {
	switch tree := tree.(type) {
	case map[string]any:
		for _, field := range volatile {
			delete(tree, field)
		}
		for field, child := range tree {
			tree[field] = tidy(child, volatile)
		}
	case []any:
		for i, child := range tree {
			tree[i] = tidy(child, volatile)
		}
	case json.Number:
		return plainNumber(tree)
	}
	return tree
}

// plainNumber gives 40, 40.0 and 4e1 one spelling. It leaves a number alone if that would be long.
func plainNumber(number json.Number) json.Number {
	text := strings.ToLower(string(number))
	if _, exponent, _ := strings.Cut(text, "e"); len(text) > 100 || len(strings.TrimLeft(exponent, "+-0")) > 2 || !strings.ContainsAny(text, ".e") {
		return number
	}
	exact, _ := new(big.Rat).SetString(text) // it is a JSON number
	decimals, _ := exact.FloatPrec()
	return json.Number(exact.FloatString(decimals))
}
