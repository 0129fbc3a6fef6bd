package arbiter

import (
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/merge-arbiter/arbiterd/internal/evidence"
	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
	"github.com/merge-arbiter/arbiterd/test/everyfield"
)

func TestACallHandsEveryFieldToItsSession(t *testing.T) {
	req := everyfield.Set(&pb.ArbitrateRequest{}, "text")
	msg := AsMessage(req).ProtoReflect()
	for field, value := range req.ProtoReflect().Range {
		twin := msg.Descriptor().Fields().ByName(field.Name())
		if field.Name() != "merge_node" && (twin == nil || !msg.Get(twin).Equal(value)) {
			t.Errorf("%s is lost", field.FullName())
		}
	}
}

func TestEveryFieldOfAPolicyIsFilledIn(t *testing.T) {
	full := everyfield.Set(&pb.Policy{}, "text")
	for _, filled := range []*pb.Policy{fill(&pb.Policy{}, full), fill(full, &pb.Policy{})} {
		if !proto.Equal(filled, full) {
			t.Errorf("got %v, want %v", filled, full)
		}
	}
}

func TestEveryTextOfAMessageHasALimit(t *testing.T) {
	rules, err := New(nil, evidence.DefaultLimits())
	if err != nil {
		t.Fatal(err)
	}
	long := protoreflect.ValueOf(strings.Repeat("x", 1<<16))
	var tried []protoreflect.Name
	for field := range everyfield.Set(&pb.ArbitrateStreamRequest{}, "text").ProtoReflect().Range {
		if field.Kind() != protoreflect.StringKind {
			continue
		}
		msg := &pb.ArbitrateStreamRequest{}
		if field.IsList() {
			msg.ProtoReflect().Mutable(field).List().Append(long)
		} else {
			msg.ProtoReflect().Set(field, long)
		}
		tried = append(tried, field.Name())
		_, err := rules.NewSession().Apply(t.Context(), msg)
		if err == nil || !strings.HasPrefix(err.Error(), string(field.Name())) || !strings.Contains(err.Error(), "the limit is") {
			t.Errorf("%s has no limit: %.200v", field.FullName(), err)
		}
	}
	if !slices.Contains(tried, "workflow") {
		t.Errorf("tried only %v", tried)
	}
}
