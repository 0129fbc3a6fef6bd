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
	// requestFields finds a field of any message in a request.
	requestFields = map[protoreflect.FieldDescriptor]field{}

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
		s.fields[d.Number()], requestFields[d] = f, f
	}
	return s
}

// wholeBytes is the size of a message with all the messages in it that are not in lists. It is 0 for nil.
func (s *schema) wholeBytes() int {
	if s == nil {
		return 0
	}
	size := s.structBytes
	for _, f := range s.fields {
		if f.list == notAList {
			size += f.message.wholeBytes()
		}
	}
	return size
}

// field returns the field with that number. No field has number 0, so it stands for the unknown ones.
func (s *schema) field(number protowire.Number) *field {
	if int(number) >= len(s.fields) {
		number = 0
	}
	return &s.fields[number]
}
