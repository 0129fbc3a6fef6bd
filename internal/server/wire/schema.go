package wire

import (
	"reflect"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"

	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

// schema is what counting needs to know of a message type. It is read from the generated code, so
// a field that is added to the contract is counted too. No request type contains itself.
type schema struct {
	structBytes int
	fields      []field // by number
}

type field struct {
	name    string // empty if no field has this number
	list    list
	text    bool
	message *schema
}

var (
	callSchema   = newSchema((&pb.ArbitrateRequest{}).ProtoReflect(), true)
	streamSchema = newSchema((&pb.ArbitrateStreamRequest{}).ProtoReflect(), true)
)

func newSchema(message protoreflect.Message, isRequest bool) *schema {
	s := &schema{structBytes: int(reflect.TypeOf(message.Interface()).Elem().Size())}
	descriptors := message.Descriptor().Fields()
	for i := range descriptors.Len() {
		d := descriptors.Get(i)
		f := field{name: string(d.Name()), text: d.Kind() == protoreflect.StringKind}
		value := message.NewField(d)
		if d.IsList() {
			value = value.List().NewElement()
			f.list = otherList
			if isRequest {
				f.list = listNamed(f.name)
			}
		}
		if d.Message() != nil {
			f.message = newSchema(value.Message(), false)
		}
		for len(s.fields) <= int(d.Number()) {
			s.fields = append(s.fields, field{})
		}
		s.fields[d.Number()] = f
	}
	return s
}

// field returns the field with that number. No field has number 0, so it stands for the unknown ones.
func (s *schema) field(number protowire.Number) *field {
	if int(number) >= len(s.fields) {
		number = 0
	}
	return &s.fields[number]
}
