package holds

import (
	"bytes"
	"cmp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// Field is one value among a call's arguments, under a path such as "customer.email" or "to.0".
type Field struct{ Path, Value string }

// Each field repeats the keys above it, so without these bounds a short call could fill gigabytes.
const mostFields, longestPath = 1000, 200

// Fields lays out all of a call's arguments for a person, in the order in which the model wrote them.
// Past the bounds, they are one field of JSON text.
func (c Call) Fields() (fields []Field) {
	d := jsontext.NewDecoder(bytes.NewReader(c.Arguments), anyJSON)
	for previous := jsontext.Kind(0); ; {
		token, err := d.ReadToken()
		if err != nil {
			return fields
		}
		kind, value := token.Kind(), token.String()
		container, length := d.StackIndex(d.StackDepth())
		isEmpty := previous == '{' && kind == '}' || previous == '[' && kind == ']'
		isName := kind == '"' && container == '{' && length%2 == 1
		previous = kind
		switch {
		case isEmpty && d.StackDepth() > 0:
			value = map[jsontext.Kind]string{'}': "{}", ']': "[]"}[kind]
		case isName || strings.ContainsRune("{}[]", rune(kind)):
			continue
		}
		path := d.StackPointer()
		if len(fields) == mostFields || len(path) > longestPath {
			return []Field{{"all arguments", string(c.Arguments)}}
		}
		fields = append(fields, Field{strings.Join(slices.Collect(path.Tokens()), "."), cmp.Or(value, `""`)})
	}
}
