package client

import (
	"bytes"
	"cmp"
	"encoding"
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
	if bytes.Contains(data, []byte("{}")) {
		if t := opaquePart(reflect.ValueOf(value)); t != nil {
			return nil, fmt.Errorf("%w: %v has no exported fields, so all its values would look alike", ErrEmptyBallot, t)
		}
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
	if replaced || !bytes.Equal(data, again) && canonical(data) != canonical(again) {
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

// opaquePart returns the type of a part of v that holds something, of which JSON would spell nothing.
func opaquePart(v reflect.Value) (found reflect.Type) {
	if !v.IsValid() || v.IsZero() || encodesItself(v.Type()) {
		return nil
	}
	switch v.Kind() {
	case reflect.Pointer, reflect.Interface:
		return opaquePart(v.Elem())
	case reflect.Slice, reflect.Array, reflect.Map:
		for _, item := range v.Seq2() {
			found = cmp.Or(found, opaquePart(item))
		}
	case reflect.Struct:
		if !slices.ContainsFunc(reflect.VisibleFields(v.Type()), reflect.StructField.IsExported) {
			return v.Type()
		}
		for field, part := range v.Fields() {
			if field.IsExported() && field.Tag.Get("json") != "-" {
				found = cmp.Or(found, opaquePart(part))
			}
		}
	}
	return found
}

func encodesItself(t reflect.Type) bool {
	t = reflect.PointerTo(t)
	return t.Implements(reflect.TypeFor[json.Marshaler]()) || t.Implements(reflect.TypeFor[encoding.TextMarshaler]())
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
func canonical(data []byte, volatile ...string) string {
	tree, isJSON := parse(data)
	if !isJSON {
		return string(data)
	}
	spelled, _ := json.Marshal(tidy(tree, volatile)) // what was just decoded can be encoded
	return string(spelled)
}

func parse(data []byte) (tree any, isJSON bool) {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	isJSON = utf8.Valid(data) && json.Valid(data) && decoder.Decode(&tree) == nil
	return tree, isJSON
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
