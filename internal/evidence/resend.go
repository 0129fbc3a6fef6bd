package evidence

import (
	"encoding/binary"
	"fmt"
	"slices"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// allowedChange is how a field may change when its node or branch is sent again on a stream.
type allowedChange uint8

const (
	fixed       allowedChange = iota
	settable                  // from unset to any value
	extensible                // the list may gain elements
	rising                    // the number may grow
	replaceable               // it may take another value, but not be set or cleared
	free
)

// allowedChanges lists the fields that are not fixed. Comparing goes by the descriptors, so no field can be forgotten.
var allowedChanges = map[protoreflect.FullName]allowedChange{
	"arbiter.v1.Node.launched":       rising,
	"arbiter.v1.Node.isolation":      settable,
	"arbiter.v1.Node.first_sequence": settable,
	"arbiter.v1.Node.max_branches":   free,
	"arbiter.v1.Node.given":          replaceable,
	"arbiter.v1.Node.summary":        replaceable,

	"arbiter.v1.Branch.status":            free, // resendBranch has its rule
	"arbiter.v1.Branch.sample_id":         settable,
	"arbiter.v1.Branch.parent_state_hash": settable,
	"arbiter.v1.Branch.history":           settable,
	"arbiter.v1.Branch.ledger":            settable,
	"arbiter.v1.Branch.latency":           settable,
	"arbiter.v1.Branch.tokens":            settable,
	"arbiter.v1.Branch.model_calls":       settable,
	"arbiter.v1.Branch.inputs":            extensible,
	"arbiter.v1.Branch.sample_ids":        extensible,
	"arbiter.v1.Branch.targets":           extensible,
}

// orderedList is the one list whose order and repeats matter. The others compare as sets.
const orderedList = "arbiter.v1.History.observations"

// difference names the first field in which a message differs from what was sent before under its id,
// and the first that may not change in that way. Either may be empty.
type difference struct{ field, forbidden string }

// forms keeps the forms of the large messages that one stream message repeats. Without it, many short
// repeats of a message with long lists would cost the product of their sizes.
type forms map[proto.Message]form

func (f *forms) compare(old proto.Message, oldSize size, sent proto.Message) difference {
	if proto.Equal(old, sent) {
		return difference{}
	}
	before, known := (*f)[old]
	if !known {
		if before = formOf(old.ProtoReflect()); oldSize.elements > 32 {
			if *f == nil {
				*f = forms{}
			}
			(*f)[old] = before
		}
	}
	var found difference
	fields := old.ProtoReflect().Descriptor().Fields()
	for i, now := range formOf(sent.ProtoReflect()) {
		field, was := fields.Get(i), before[i]
		if slices.Equal(was, now) {
			continue
		}
		if found.field == "" {
			found.field = string(field.Name())
		}
		if !allowedChanges[field.FullName()].allows(was, now) {
			found.forbidden = string(field.Name())
			break
		}
	}
	return found
}

func (c allowedChange) allows(was, now []string) bool {
	switch c {
	case settable:
		return len(was) == 0
	case extensible:
		return !slices.ContainsFunc(was, func(element string) bool {
			_, kept := slices.BinarySearch(now, element)
			return !kept
		})
	case rising:
		return slices.Compare(was, now) < 0
	case replaceable:
		return len(was) == len(now)
	default:
		return c == free
	}
}

// form spells out a message field by field, so that messages that mean the same are equal. An unset field has
// no elements, and any other that is not a list has one.
type form [][]string

func formOf(m protoreflect.Message) form {
	fields := m.Descriptor().Fields()
	spelled := make(form, fields.Len())
	m.Range(func(field protoreflect.FieldDescriptor, value protoreflect.Value) bool {
		var elements []string
		switch {
		case field.IsList():
			for i := range value.List().Len() {
				elements = append(elements, spell(value.List().Get(i)))
			}
			if field.FullName() != orderedList {
				slices.Sort(elements)
				elements = slices.Compact(elements)
			}
		case field.FullName() == "arbiter.v1.Branch.status" && value.Enum() == voted.Number():
			// It means the same as no status.
		default:
			elements = []string{spell(value)}
		}
		spelled[field.Index()] = elements
		return true
	})
	return spelled
}

func spell(value protoreflect.Value) string {
	switch v := value.Interface().(type) {
	case string:
		return v
	case uint32:
		return string(binary.BigEndian.AppendUint32(nil, v)) // so that byte order is numeric order
	case protoreflect.Message:
		var text []byte
		for _, elements := range formOf(v) {
			text = binary.AppendUvarint(text, uint64(len(elements)))
			for _, element := range elements {
				text = append(binary.AppendUvarint(text, uint64(len(element))), element...)
			}
		}
		return string(text)
	default:
		return fmt.Sprint(v)
	}
}
