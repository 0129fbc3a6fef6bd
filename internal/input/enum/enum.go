// Package enum spells the contract's enum values as people read and write them.
package enum

import (
	"fmt"
	"strings"

	"google.golang.org/protobuf/reflect/protoreflect"
)

// Name returns a value's name in lower case and without its type's prefix, such as "same_world".
// For a value that this build does not know, it returns the number.
func Name(value protoreflect.Enum) string {
	values := value.Descriptor().Values()
	if known := values.ByNumber(value.Number()); known != nil {
		return ShortName(known)
	}
	return fmt.Sprint(value.Number())
}

// ShortName is Name for a value's descriptor.
func ShortName(value protoreflect.EnumValueDescriptor) string {
	zero := value.Parent().(protoreflect.EnumDescriptor).Values().ByNumber(0)
	prefix := strings.TrimSuffix(string(zero.Name()), "UNSPECIFIED")
	return strings.ToLower(strings.TrimPrefix(string(value.Name()), prefix))
}

// Values returns all the values of a type but UNSPECIFIED.
func Values[E interface {
	~int32
	protoreflect.Enum
}]() (all []E) {
	values := E(0).Descriptor().Values()
	for i := 1; i < values.Len(); i++ {
		all = append(all, E(values.Get(i).Number()))
	}
	return all
}

// Spells reports whether text is the value's full or short name, in any letter case, with - for _.
func Spells(text string, value protoreflect.EnumValueDescriptor) bool {
	text = strings.ReplaceAll(strings.TrimSpace(text), "-", "_")
	return strings.EqualFold(text, string(value.Name())) || strings.EqualFold(text, ShortName(value))
}

// Choose returns the choice that a flag's text spells, or the zero value for no text.
func Choose[E protoreflect.Enum](flag, text string, choices ...E) (E, error) {
	var unset E
	if text == "" {
		return unset, nil
	}
	var names []string
	for _, choice := range choices {
		value := choice.Descriptor().Values().ByNumber(choice.Number())
		if Spells(text, value) {
			return choice, nil
		}
		names = append(names, ShortName(value))
	}
	return unset, fmt.Errorf("%s: %q is not one of %s", flag, text, strings.Join(names, ", "))
}
