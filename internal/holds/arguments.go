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

// Fields lays out all of a call's arguments for a person, in the order in which the model wrote them.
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
		fields = append(fields, Field{strings.Join(slices.Collect(d.StackPointer().Tokens()), "."), cmp.Or(value, `""`)})
	}
}
