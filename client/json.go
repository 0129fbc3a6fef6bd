package client

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"unicode/utf8"
)

// freeze encodes a value, and refuses one that thaw would not bring back.
func freeze[T any](value T) ([]byte, error) {
	data, err := json.Marshal(value)
	if err != nil {
		return nil, err
	}
	if string(data) == "{}" && isOpaque(reflect.TypeOf(value)) {
		return nil, fmt.Errorf("%T has no exported fields, so all its values would look alike", value)
	}
	thawed, err := thaw[T](data)
	if err != nil {
		return nil, err
	}
	again, err := json.Marshal(thawed)
	if err != nil {
		return nil, err
	}
	if !bytes.Equal(data, again) && canonical(data, nil) != canonical(again, nil) {
		return nil, fmt.Errorf("a %T changes when it is copied through JSON; use concrete types", value)
	}
	return data, nil
}

func thaw[T any](data []byte) (value T, err error) {
	err = json.Unmarshal(data, &value)
	return value, err
}

func isOpaque(t reflect.Type) bool {
	if t.Kind() == reflect.Pointer {
		return isOpaque(t.Elem())
	}
	return t.Kind() == reflect.Struct && t.NumField() > 0 && !slices.ContainsFunc(reflect.VisibleFields(t), reflect.StructField.IsExported)
}

// canonical spells JSON with sorted keys, no white space and no volatile fields. Other text is returned as it is.
func canonical(data []byte, volatile []string) string {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	var tree any
	if !json.Valid(data) || decoder.Decode(&tree) != nil {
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
		// Models write both 40 and 40.0.
		if text := string(tree); strings.Contains(text, ".") && !strings.ContainsAny(text, "eE") {
			return json.Number(strings.TrimSuffix(strings.TrimRight(text, "0"), "."))
		}
	}
	return tree
}

func digest(parts ...string) string {
	hash := sha256.New()
	for _, part := range parts {
		fmt.Fprintf(hash, "%d:%s", len(part), part)
	}
	return fmt.Sprintf("%x", hash.Sum(nil))
}

// fit returns text as it is if a string field of limit bytes can hold it, else its digest.
func fit(text string, limit int) string {
	if len(text) > limit || !utf8.ValidString(text) {
		return digest(text)
	}
	return text
}

func checkText(field, text string, limit int) error {
	if text == "" || fit(text, limit) != text {
		return fmt.Errorf("%s must be 1 to %d bytes of UTF-8", field, limit)
	}
	return nil
}
