package client

import (
	"encoding/base64"
	"encoding/json"
	"reflect"
	"strings"
	"unicode/utf8"
)

// encoding/json puts U+FFFD in the place of bytes that are not UTF-8. So a string with such
// bytes, or with that character itself, is frozen as the character followed by its base64.
const escapeMark = string(utf8.RuneError)

func escapeString(text string) string {
	if !strings.ContainsRune(text, utf8.RuneError) {
		return text
	}
	return escapeMark + base64.StdEncoding.EncodeToString([]byte(text))
}

func unescapeString(text string) string {
	encoded, marked := strings.CutPrefix(text, escapeMark)
	if decoded, err := base64.StdEncoding.DecodeString(encoded); marked && err == nil {
		return string(decoded)
	}
	return text
}

// mapStrings returns a copy of value in which each string that encoding/json would spell is changed.
func mapStrings[T any](value T, change func(string) string) T {
	replaceStrings(reflect.ValueOf(&value).Elem(), change)
	return value
}

// replaceStrings changes v in place, but copies whatever v refers to before it changes that.
func replaceStrings(v reflect.Value, change func(string) string) {
	if reflect.PointerTo(v.Type()).Implements(reflect.TypeFor[json.Marshaler]()) || v.IsZero() {
		return
	}
	if v.Kind() != reflect.Struct && !v.CanSet() {
		return // it is not exported
	}
	changed := func(part reflect.Value) reflect.Value {
		own := reflect.New(part.Type()).Elem()
		own.Set(part)
		replaceStrings(own, change)
		return own
	}
	switch v.Kind() {
	case reflect.String:
		v.SetString(change(v.String()))
	case reflect.Pointer:
		v.Set(changed(v.Elem()).Addr())
	case reflect.Interface:
		v.Set(changed(v.Elem()))
	case reflect.Slice:
		v.Set(reflect.AppendSlice(reflect.MakeSlice(v.Type(), 0, v.Len()), v))
		fallthrough
	case reflect.Array:
		for i := range v.Len() {
			replaceStrings(v.Index(i), change)
		}
	case reflect.Map:
		own := reflect.MakeMap(v.Type())
		for key, item := range v.Seq2() {
			own.SetMapIndex(changed(key), changed(item))
		}
		v.Set(own)
	case reflect.Struct:
		for field, part := range v.Fields() {
			if field.Tag.Get("json") != "-" {
				replaceStrings(part, change)
			}
		}
	}
}
