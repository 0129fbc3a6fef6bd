package tools

import (
	"bytes"
	"errors"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/merge-arbiter/arbiterd/internal/gateway/values"
)

// field is a value that a result has under a name in Tool.Vouches.
type field struct {
	name, key, spelling string
	// isAmbiguous is true if the result has a bare name at several paths. An outsider may write one of them.
	isAmbiguous bool
}

// fieldReader keeps only the values that are wanted, so a result of any size takes little memory.
type fieldReader struct {
	*jsontext.Decoder
	names    []string
	isWanted func(key string) bool

	found     []field
	firstPath map[string][]string // by name
	ambiguous map[string]bool
}

// readFields returns the wanted values of the named fields of a result.
func readFields(result string, names []string, isWanted func(key string) bool) (found []field, isJSON bool) {
	r := fieldReader{names: names, isWanted: isWanted, firstPath: map[string][]string{}, ambiguous: map[string]bool{}}
	var everything []string
	if slices.Contains(names, AnyField) {
		everything = []string{AnyField}
	}
	documents, isJSON := documentsIn(result, 0)
	if !isJSON {
		r.take(everything, result)
	}
	for _, document := range documents {
		r.Decoder = jsontext.NewDecoder(bytes.NewBuffer(document), lenient)
		if r.read(nil, everything) != nil {
			return nil, false
		}
	}
	for i, f := range r.found {
		r.found[i].isAmbiguous = r.ambiguous[f.name]
	}
	return r.found, isJSON
}

// read takes a single value, the elements of a list and the keys of an object, for the names that stand for its place.
func (r *fieldReader) read(place, names []string) error {
	token, err := r.ReadToken()
	if err != nil {
		return err
	}
	switch kind := token.Kind(); {
	case r.StackDepth() > MaxDepth:
		return errors.New("it nests too deeply")
	case kind == '[' || kind == '{':
		for err == nil && r.PeekKind() != ']' && r.PeekKind() != '}' {
			if kind == '[' {
				err = r.read(place, names)
			} else if token, err = r.ReadToken(); err == nil {
				member := append(place, token.String())
				if len(place) > 0 {
					r.take(names, token.String())
				}
				err = r.read(member, r.namesOf(member))
			}
		}
		if err == nil {
			_, err = r.ReadToken()
		}
	case len(names) == 0 || kind == 'n':
	case kind == '0':
		r.take(names, jsontext.Value(token.String()))
	default:
		r.take(names, token.String())
	}
	return err
}

func (r *fieldReader) namesOf(place []string) (found []string) {
	// An MCP server wraps some values in "result", and may send them a second time without it.
	inner := place
	if len(place) > 1 && place[0] == "result" {
		inner = place[1:]
	}
	for _, name := range r.names {
		if name != AnyField && !names(name, place) && !names(name, inner) {
			continue
		}
		found = append(found, name)
		if path, ok := r.firstPath[name]; !ok {
			r.firstPath[name] = slices.Clone(inner)
		} else if name == place[len(place)-1] && name != AnyField && !slices.EqualFunc(path, inner, isSameStep) {
			r.ambiguous[name] = true
		}
	}
	return found
}

// isSameStep takes an object whose keys are data, such as "Order 1" and "Order 2", for a list of records.
func isSameStep(a, b string) bool {
	return a == b || !fieldName.MatchString(a) && !fieldName.MatchString(b)
}

func (r *fieldReader) take(names []string, decoded any) {
	if len(names) == 0 {
		return
	}
	for _, value := range fieldValues(decoded) {
		for _, key := range value.Keys {
			for _, name := range names {
				if r.isWanted(key) {
					r.found = append(r.found, field{name: name, key: key, spelling: value.Spelling})
				}
			}
		}
	}
}

// fieldValues leaves out the display name beside an address, which its sender chooses.
func fieldValues(decoded any) []values.Value {
	text, _ := decoded.(string)
	return append(values.Recipients(text), values.Of(decoded))
}

// withoutEchoes drops the values that a result's call was given. Otherwise the model could launder any value, by passing
// it to a tool that repeats it.
func withoutEchoes(found []field, calls []Call) []field {
	if len(found) == 0 {
		return nil
	}
	given := map[string]bool{}
	var note func(name string, decoded any)
	note = func(name string, decoded any) {
		echoes := fieldValues(decoded)
		if text, ok := decoded.(string); ok {
			echoes = slices.AppendSeq(slices.AppendSeq(echoes, values.Links(text)), values.Identifiers(text))
			if inner, ok := embedded(text); ok {
				walk("", inner, note)
			}
		}
		if name != "" {
			note("", name)
		}
		for _, echo := range echoes {
			for _, key := range echo.Keys {
				given[strings.ToLower(key)] = true
			}
		}
	}
	for _, call := range calls {
		arguments, err := decodeArguments(call)
		if err != nil {
			return nil // The result could be an echo of anything.
		}
		walk("", arguments, note)
	}
	return slices.DeleteFunc(found, func(f field) bool { return given[strings.ToLower(f.key)] })
}
