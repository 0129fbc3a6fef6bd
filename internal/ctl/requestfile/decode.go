package requestfile

import (
	"fmt"
	"strings"

	"go.yaml.in/yaml/v4"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/merge-arbiter/arbiterd/internal/evidence"
	"github.com/merge-arbiter/arbiterd/internal/printable"
	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

var (
	limits = evidence.DefaultLimits()
	// maxElements bounds the work on a request that the rules would refuse anyway, such as one that aliases blow up.
	maxElements     = limits.Nodes + limits.Branches + limits.Elements
	tooManyElements = fmt.Sprintf("the request has over %d list elements, more than all the limits together", maxElements)
)

// maxMergeDepth ends a mapping that merges itself.
const maxMergeDepth = 64

// decoder fills a message from a tree. The field's type, and never the look of the text, says what a scalar means.
type decoder struct {
	elements int
}

func decodeRequest(root *yaml.Node) (*pb.ArbitrateRequest, *Error) {
	request := &pb.ArbitrateRequest{}
	if refusal := new(decoder).message(root, request.ProtoReflect()); refusal != nil {
		return nil, refusal
	}
	return request, nil
}

func refuse(node *yaml.Node, format string, args ...any) *Error {
	return &Error{Line: node.Line, Cause: fmt.Sprintf(format, args...)}
}

// within prefixes the path on the way out, so that a valid request never pays for it.
func (e *Error) within(parent string) *Error {
	if e.Field != "" && e.Field[0] != '[' {
		parent += "."
	}
	e.Field = parent + e.Field
	return e
}

func (d *decoder) count(node *yaml.Node) *Error {
	if d.elements++; d.elements > maxElements {
		return refuse(node, "%s", tooManyElements)
	}
	return nil
}

func (d *decoder) message(node *yaml.Node, into protoreflect.Message) *Error {
	return d.mapping(node, into, make([]bool, into.Descriptor().Fields().Len()), 0)
}

// mapping sets the fields that are not yet decided: a mapping's own keys come before those that it merges with <<.
func (d *decoder) mapping(node *yaml.Node, into protoreflect.Message, decided []bool, depth int) *Error {
	content := resolve(node).Content
	if resolve(node).Kind != yaml.MappingNode {
		return refuse(node, "expected an object with fields among %s, but found %s", fieldNames(into.Descriptor()), describe(node))
	}
	var merged []*yaml.Node
	seenOn := make([]int, len(decided))
	for i := 0; i < len(content); i += 2 {
		key, value := resolve(content[i]), content[i+1]
		if isMerge(key) {
			merged = append(merged, elements(value)...)
			continue
		}
		field := findField(into.Descriptor(), key.Value)
		if field == nil {
			return refuse(key, "unknown field; the fields here are %s", fieldNames(into.Descriptor())).within(printable.Clip(key.Value, 60))
		}
		if line := seenOn[field.Index()]; line > 0 {
			return refuse(key, "already set on line %d", line).within(string(field.Name()))
		}
		seenOn[field.Index()] = key.Line
		if decided[field.Index()] {
			continue
		}
		decided[field.Index()] = true
		if refusal := d.field(value, into, field); refusal != nil {
			return refusal.within(string(field.Name()))
		}
	}
	for _, source := range merged {
		if depth == maxMergeDepth {
			return refuse(source, "<< is nested over %d deep, or merges itself", maxMergeDepth)
		}
		if refusal := d.count(source); refusal != nil {
			return refusal
		}
		if refusal := d.mapping(source, into, decided, depth+1); refusal != nil {
			return refusal
		}
	}
	return nil
}

func (d *decoder) field(node *yaml.Node, into protoreflect.Message, field protoreflect.FieldDescriptor) *Error {
	if isNull(resolve(node)) {
		return nil
	}
	if oneof := field.ContainingOneof(); oneof != nil && into.WhichOneof(oneof) != nil {
		return refuse(node, "cannot be set together with %s", into.WhichOneof(oneof).Name())
	}
	if !field.IsList() {
		value, refusal := d.value(node, field, into.NewField(field))
		if refusal == nil {
			into.Set(field, value)
		}
		return refusal
	}
	if resolve(node).Kind != yaml.SequenceNode && field.Message() != nil {
		return refuse(node, "expected a list, but found %s", describe(node))
	}
	list := into.Mutable(field).List()
	for i, element := range elements(node) {
		if refusal := d.count(element); refusal != nil {
			return refusal
		}
		value, refusal := d.value(element, field, list.NewElement())
		if refusal != nil {
			return refusal.within(fmt.Sprintf("[%d]", i))
		}
		list.Append(value)
	}
	return nil
}

func (d *decoder) value(node *yaml.Node, field protoreflect.FieldDescriptor, empty protoreflect.Value) (protoreflect.Value, *Error) {
	if field.Message() != nil && field.Message().FullName() != durationName {
		return empty, d.message(node, empty.Message())
	}
	if scalar := resolve(node); scalar.Kind == yaml.ScalarNode && !isNull(scalar) {
		if value, ok := parseScalar(scalar.Value, field); ok {
			return value, nil
		}
	}
	return empty, refuse(node, "expected %s, but found %s", expectation(field), describe(node))
}

func findField(message protoreflect.MessageDescriptor, name string) protoreflect.FieldDescriptor {
	fields := message.Fields()
	if field := fields.ByName(protoreflect.Name(name)); field != nil {
		return field
	}
	name = fold(name)
	for i := range fields.Len() {
		if strings.EqualFold(fields.Get(i).JSONName(), name) {
			return fields.Get(i)
		}
	}
	return nil
}

func fieldNames(message protoreflect.MessageDescriptor) string {
	names := make([]string, message.Fields().Len())
	for i := range names {
		names[i] = string(message.Fields().Get(i).Name())
	}
	return strings.Join(names, ", ")
}

func describe(node *yaml.Node) string {
	switch node = resolve(node); {
	case node.Kind == yaml.MappingNode:
		return "an object"
	case node.Kind == yaml.SequenceNode:
		return "a list"
	case isNull(node):
		return "nothing"
	}
	return fmt.Sprintf("%q", printable.Clip(node.Value, 40))
}
