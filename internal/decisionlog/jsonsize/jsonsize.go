// Package jsonsize tells how long a message's JSON will be, so that its memory can be reserved before it is written.
// The binary size is no guide: a control character takes one byte there and six here.
package jsonsize

import (
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/merge-arbiter/arbiterd/internal/printable"
)

const (
	// punctuation is a value's quotes, colon or brackets, its comma and a space.
	punctuation = 5
	// scalarBytes fits any number or duration.
	scalarBytes = 24
)

// Of returns at least the length of the message as protojson writes it on one line, after printable.JSON.
func Of(message protoreflect.Message) int {
	size := punctuation
	message.Range(func(field protoreflect.FieldDescriptor, value protoreflect.Value) bool {
		size += len(field.Name()) + punctuation
		if !field.IsList() {
			size += ofValue(field, value)
			return true
		}
		for list, i := value.List(), 0; i < list.Len(); i++ {
			size += ofValue(field, list.Get(i))
		}
		return true
	})
	return size
}

func ofValue(field protoreflect.FieldDescriptor, value protoreflect.Value) int {
	switch field.Kind() {
	case protoreflect.MessageKind:
		return Of(value.Message())
	case protoreflect.StringKind:
		return printable.JSONSize(value.String()) + punctuation
	case protoreflect.EnumKind:
		if known := field.Enum().Values().ByNumber(value.Enum()); known != nil {
			return len(known.Name()) + punctuation
		}
	}
	return scalarBytes + punctuation
}
