package tools

import (
	"reflect"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// schema is a place in a tool's JSON Schema. The zero value says nothing, and leads to more of the same.
type schema struct{ at, root map[string]any }

func parseSchema(text []byte) schema {
	value, err := decode(string(text))
	if err != nil {
		return schema{} // It has no defaults to go by.
	}
	root, _ := value.(map[string]any)
	return schema{root, root}
}

func (s schema) child(value any) schema {
	at, _ := value.(map[string]any)
	return schema{at, s.root}
}

// resolved follows references within the schema, and choices that leave only one alternative to null.
func (s schema) resolved() schema {
	for range MaxDepth {
		if s.at["properties"] != nil || s.at["items"] != nil {
			break
		}
		if reference, ok := s.at["$ref"].(string); ok {
			s = s.child(s.root)
			for name := range jsontext.Pointer(strings.TrimPrefix(reference, "#")).Tokens() {
				s = s.child(s.at[name])
			}
		} else if alternatives := s.alternatives(); len(alternatives) == 1 {
			s = alternatives[0]
		} else {
			break
		}
	}
	return s
}

func (s schema) alternatives() []schema {
	var found []schema
	for _, keyword := range []string{"anyOf", "oneOf", "allOf"} {
		list, _ := s.at[keyword].([]any)
		for _, element := range list {
			if alternative := s.child(element); alternative.at["type"] != "null" {
				found = append(found, alternative)
			}
		}
	}
	return found
}

func (s schema) property(name string) schema {
	return s.child(s.child(s.resolved().at["properties"]).at[name])
}

func (s schema) items() schema { return s.child(s.resolved().at["items"]) }

// isMap reports whether an object's keys are the caller's to choose, as in a map from accounts to amounts.
func (s schema) isMap() bool {
	values, _ := s.resolved().at["additionalProperties"].(map[string]any)
	return len(values) > 0
}

// dropDefaults removes from value, at any depth, the members that are null or equal to their default.
func (s schema) dropDefaults(value any) {
	switch value := value.(type) {
	case []any:
		items := s.items()
		for _, element := range value {
			items.dropDefaults(element)
		}
	case map[string]any:
		for name, member := range value {
			if property := s.property(name); member == nil || property.isDefault(member) {
				delete(value, name)
			} else {
				property.dropDefaults(member)
			}
		}
	}
}

func (s schema) isDefault(value any) bool {
	preset, ok := s.at["default"]
	if !ok {
		preset = s.resolved().at["default"]
	}
	return reflect.TypeOf(preset) == reflect.TypeOf(value) && matchKey(encode(preset)) == matchKey(encode(value))
}

// isBlankWithout reports whether a member that is left out is blank, and not just an option that was not taken.
func (s schema) isBlankWithout(name string) bool {
	required, _ := s.resolved().at["required"].([]any)
	return slices.Contains(required, any(name)) || s.property(name).isDefault("")
}

// MissingTargets returns the targets listed for an offered tool that its schema has no argument for, at any depth.
// Such a name is most likely a slip, and leaves the real argument unchecked.
func (s *Settings) MissingTargets(offer Offer) []string {
	tool, _ := s.Lookup(offer.Name)
	if len(tool.Targets) == 0 || len(offer.Schema) == 0 {
		return nil
	}
	known := map[string]bool{AnyField: true}
	walk("", parseSchema(offer.Schema).root, func(name string, value any) {
		if properties, ok := value.(map[string]any); ok && name == "properties" {
			for property := range properties {
				known[strings.ToLower(property)] = true
			}
		}
	})
	return slices.DeleteFunc(slices.Clone(tool.Targets), func(target string) bool {
		target = strings.ToLower(target)
		return known[target] || !slices.ContainsFunc(pathOf(target), func(step string) bool { return !known[step] })
	})
}
