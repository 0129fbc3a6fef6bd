// Package everyfield builds messages from the contract's descriptors, so that a test covers a new field unasked.
package everyfield

import (
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// Set gives every field of a message a value, at any depth, and every string that text.
// A list gets one element for each member of its largest oneof, so that each member appears.
func Set[M proto.Message](message M, text string) M {
	set(message.ProtoReflect(), text, 0)
	return message
}

func set(message protoreflect.Message, text string, member int) {
	fields := message.Descriptor().Fields()
	for i := range fields.Len() {
		field := fields.Get(i)
		if oneof := field.ContainingOneof(); oneof != nil && oneof.Fields().Get(member%oneof.Fields().Len()) != field {
			continue
		}
		if !field.IsList() {
			message.Set(field, value(field, message.NewField(field), text, member))
			continue
		}
		list := message.Mutable(field).List()
		for member := range members(field.Message()) {
			list.Append(value(field, list.NewElement(), text, member))
		}
	}
}

func members(message protoreflect.MessageDescriptor) int {
	most := 1
	for i := 0; message != nil && i < message.Oneofs().Len(); i++ {
		most = max(most, message.Oneofs().Get(i).Fields().Len())
	}
	return most
}

func value(field protoreflect.FieldDescriptor, empty protoreflect.Value, text string, member int) protoreflect.Value {
	switch field.Kind() {
	case protoreflect.MessageKind:
		set(empty.Message(), text, member)
		return empty
	case protoreflect.StringKind:
		return protoreflect.ValueOf(text)
	case protoreflect.BoolKind:
		return protoreflect.ValueOf(true)
	case protoreflect.EnumKind:
		values := field.Enum().Values()
		return protoreflect.ValueOf(values.Get(values.Len() - 1).Number())
	case protoreflect.Int32Kind:
		return protoreflect.ValueOf(int32(300))
	case protoreflect.Int64Kind:
		return protoreflect.ValueOf(int64(300))
	case protoreflect.Uint32Kind:
		return protoreflect.ValueOf(uint32(300))
	case protoreflect.Uint64Kind:
		return protoreflect.ValueOf(uint64(1) << 62)
	case protoreflect.DoubleKind:
		return protoreflect.ValueOf(1.0 / 3)
	}
	panic("everyfield has no value for the kind of " + field.FullName())
}
