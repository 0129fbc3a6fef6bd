package tools

import (
	"slices"

	"github.com/go-json-experiment/json/jsontext"
)

// hasField reports whether a term is the whole value of one of the result's fields that vouch.
func (s *source) hasField(t term) bool {
	if s.vouched == nil {
		s.readFields()
	}
	return slices.ContainsFunc(s.vouched[t.stem()], func(value any) bool { return termOf(value).equals(t) })
}

func (s *source) readFields() {
	s.vouched = map[string][]any{}
	// A text that JavaScript has shortened may end in half of a surrogate pair, which is no cause to doubt the rest.
	result, err := decode(s.Text, jsontext.AllowInvalidUTF8(true))
	if err != nil {
		result, s.fieldsUnread = s.Text, true
	}
	anyField := slices.Contains(s.fields, AnyField)
	if _, isObject := result.(map[string]any); anyField && !isObject {
		eachValue(result, false, s.vouch)
	}
	walk(result, func(name string, value any) {
		if anyField || slices.Contains(s.fields, name) {
			eachValue(value, true, s.vouch)
		}
	})
	// Otherwise the model could launder any value, by passing it to a tool that repeats it.
	for _, call := range s.calls {
		given, err := decodeArguments(call)
		if err != nil {
			clear(s.vouched) // The result could be an echo of anything.
		}
		s.withdrawAll(given)
	}
}

func (s *source) vouch(value any) {
	stem := termOf(value).stem()
	s.vouched[stem] = append(s.vouched[stem], value)
}

func (s *source) withdrawAll(given any) {
	eachValue(given, false, s.withdraw)
	walk(given, func(name string, value any) {
		s.withdraw(name)
		eachValue(value, false, s.withdraw)
	})
}

func (s *source) withdraw(value any) {
	delete(s.vouched, termOf(value).stem())
	if text, ok := value.(string); ok {
		for link := range links(text) {
			delete(s.vouched, termOf(link).stem())
		}
		if inner, ok := embedded(text); ok {
			s.withdrawAll(inner)
		}
	}
}

// eachValue visits a single value, the elements of a list and, if asked, the keys of an object.
func eachValue(value any, keys bool, visit func(any)) {
	switch value := value.(type) {
	case []any:
		for _, element := range value {
			eachValue(element, keys, visit)
		}
	case map[string]any:
		for name := range value {
			if keys {
				visit(name)
			}
		}
	default:
		visit(value)
	}
}
