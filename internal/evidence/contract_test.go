package evidence

import (
	"math"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protopath"
	"google.golang.org/protobuf/reflect/protorange"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"

	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
	"github.com/merge-arbiter/arbiterd/test/everyfield"
)

// These tests walk the contract's descriptors, so they cover a new field before anyone has thought of them.

// unlimited are the fields that only the size of a message bounds.
var unlimited = []protoreflect.FullName{
	"arbiter.v1.Branch.value", "arbiter.v1.Given.value", "arbiter.v1.Summary.value", "arbiter.v1.Input.value", "arbiter.v1.Target.value",
	"arbiter.v1.Branch.model_calls", "arbiter.v1.StepReport.model_calls",
}

// validParts returns a valid message of each kind. Between them they have every field set.
func validParts() []proto.Message {
	node := func() *pb.Node { return everyfield.Set(&pb.Node{}, "text") }
	voted, given, summarized := node(), node(), node()
	voted.Outcome, voted.Draft = nil, false
	given.Launched, given.CrossCheckOf, given.Draft = 0, "", false
	summarized.Launched, summarized.CrossCheckOf, summarized.Draft = 0, "", false
	summarized.Outcome = &pb.Node_Summary{Summary: everyfield.Set(&pb.Summary{}, "text")}
	summarized.GetSummary().Replicas *= 3
	policy := everyfield.Set(&pb.Policy{}, "text")
	policy.Enforce[0] = pb.FindingCode_FINDING_CODE_THIN_ANCESTOR
	return []proto.Message{voted, &pb.Node{Id: "text", Draft: true}, given, summarized, policy, everyfield.Set(&pb.StepReport{}, "text"),
		everyfield.Set(&pb.Branch{}, "text"), everyfield.Set(&pb.Checkpoint{}, "text"), everyfield.Set(&pb.Baseline{}, "text")}
}

func shapeOf(part proto.Message) shape {
	c := shape{limits: new(DefaultLimits())}
	switch part := part.(type) {
	case *pb.Node:
		c.node(part)
	case *pb.Branch:
		c.branch(part)
	case *pb.StepReport:
		c.report(part)
	case *pb.Checkpoint:
		c.checkpoint(part)
	case *pb.Baseline:
		c.baseline(part)
	case *pb.Policy:
		if c.policy(part); c.refusal != nil {
			c.refusal.Field = strings.TrimPrefix(c.refusal.Field, "policy.")
		}
	}
	return c
}

// leaf is one string, number, enum or flag somewhere in a message.
type leaf struct {
	path  string
	field protoreflect.FieldDescriptor
	value protoreflect.Value
	// with returns a copy of the message in which the leaf has another value.
	with func(protoreflect.Value) proto.Message
}

func leavesOf(t *testing.T, part proto.Message) (leaves []leaf) {
	t.Helper()
	err := protorange.Range(part.ProtoReflect(), func(at protopath.Values) error {
		last := at.Index(-1)
		switch last.Value.Interface().(type) {
		case protoreflect.Message, protoreflect.List:
			return nil
		}
		parent, field := at.Index(-2).Value, last.Step.FieldDescriptor()
		set := func(value protoreflect.Value) { parent.Message().Set(field, value) }
		if last.Step.Kind() == protopath.ListIndexStep {
			field, set = at.Index(-2).Step.FieldDescriptor(), func(value protoreflect.Value) { parent.List().Set(last.Step.ListIndex(), value) }
		}
		leaves = append(leaves, leaf{strings.TrimPrefix(at.Path[1:].String(), "."), field, last.Value, func(value protoreflect.Value) proto.Message {
			set(value)
			defer set(last.Value)
			return proto.Clone(part)
		}})
		return nil
	})
	if err != nil || len(leaves) == 0 {
		t.Fatalf("no leaves in %v: %v", part, err)
	}
	return leaves
}

func TestEveryPartOfAMessageIsAmongTheValidParts(t *testing.T) {
	for field := range everyfield.Set(&pb.ArbitrateStreamRequest{}, "text").ProtoReflect().Range {
		covers := func(part proto.Message) bool { return part.ProtoReflect().Descriptor() == field.Message() }
		if field.Message() != nil && !slices.ContainsFunc(validParts(), covers) {
			t.Errorf("validParts lacks a %s", field.Message().Name())
		}
	}
}

func TestEveryFieldHasALimit(t *testing.T) {
	excessive := map[protoreflect.Kind]protoreflect.Value{
		protoreflect.StringKind: protoreflect.ValueOf(strings.Repeat("x", 1<<16)),
		protoreflect.Uint32Kind: protoreflect.ValueOf(uint32(math.MaxUint32)),
		protoreflect.EnumKind:   protoreflect.ValueOf(protoreflect.EnumNumber(999)),
	}
	for _, part := range validParts() {
		if refusal := shapeOf(part).refusal; refusal != nil {
			t.Fatalf("%v is not valid: %v", part, refusal)
		}
		for _, leaf := range leavesOf(t, part) {
			value, bounded := excessive[leaf.field.Kind()]
			if !bounded || slices.Contains(unlimited, leaf.field.FullName()) {
				continue
			}
			if refusal := shapeOf(leaf.with(value)).refusal; refusal == nil || refusal.Field != leaf.path {
				t.Errorf("%s has no limit in shape.go: got %v", leaf.field.FullName(), refusal)
			}
		}
	}
}

func TestEveryTextAndElementIsMeasured(t *testing.T) {
	for _, part := range validParts() {
		before, elements := shapeOf(part).size, map[string]bool{}
		for _, leaf := range leavesOf(t, part) {
			if end := strings.LastIndex(leaf.path, "]"); end >= 0 {
				elements[leaf.path[:end]] = true
			}
			if leaf.field.Kind() != protoreflect.StringKind {
				continue
			}
			if after := shapeOf(leaf.with(protoreflect.ValueOf(leaf.value.String() + "more"))).size; after.bytes != before.bytes+len("more") {
				t.Errorf("shape.go does not count the bytes of %s", leaf.field.FullName())
			}
		}
		if before.elements != len(elements) {
			t.Errorf("shape.go counts %d list elements among %v", before.elements, elements)
		}
	}
}

func TestEveryChangeToAResentMessageIsSeen(t *testing.T) {
	for _, part := range validParts() {
		for _, leaf := range leavesOf(t, part) {
			top, _, _ := strings.Cut(strings.ReplaceAll(leaf.path, "[", "."), ".")
			got, want := new(forms).compare(part, size{}, leaf.with(another(leaf.value))), difference{top, top}
			switch allowedChanges[part.ProtoReflect().Descriptor().FullName().Append(protoreflect.Name(top))] {
			case free, rising, replaceable:
				want.forbidden = ""
			}
			if got != want {
				t.Errorf("a change to %s gave %+v, want %+v", leaf.path, got, want)
			}
		}
	}
	for name := range allowedChanges {
		if _, err := protoregistry.GlobalFiles.FindDescriptorByName(name); err != nil {
			t.Errorf("allowedChanges names %s: %v", name, err)
		}
	}
}

func another(value protoreflect.Value) protoreflect.Value {
	switch v := value.Interface().(type) {
	case string:
		return protoreflect.ValueOf(v + "!")
	case bool:
		return protoreflect.ValueOf(!v)
	case protoreflect.EnumNumber:
		return protoreflect.ValueOf(v - 1)
	case uint32:
		return protoreflect.ValueOf(v + 1)
	case uint64:
		return protoreflect.ValueOf(v + 1)
	case int32:
		return protoreflect.ValueOf(v + 1)
	default:
		return protoreflect.ValueOf(value.Int() + 1)
	}
}
