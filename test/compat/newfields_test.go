//go:build compat

package compat

import (
	"context"
	"errors"
	"io"
	"reflect"
	"slices"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/descriptorpb"

	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

// fullEvidence is valid for the release, and has one of every message that the release's requests can hold.
const fullEvidence = `
	policy {}
	nodes { id: "given" given { value: "g" } }
	nodes { id: "summary" depends_on: "given" summary { value: "s" replicas: 3 support: 3 } }
	nodes { id: "q" depends_on: "summary" quorum { seats: 2 } }
	branches {
		id: "b" node_id: "q" value: "v" inputs { node_id: "summary" value: "s" }
		history { observations { key: "k" digest: "d" } }
		ledger { reads { key: "k" sequence: 2 } writes { key: "k" sequence: 3 } }
	}
	checkpoints { hash: "h" }
	baselines { key: "k" sequence: 1 }`

// A client that is upgraded before its daemon gets an error, and never a COMMIT that ignored a field.
func TestTheOldDaemonRefusesEveryNewFieldAndValue(t *testing.T) {
	service := pb.NewArbiterServiceClient(release.startDaemon(t).Dial(t))
	call, message := &pb.ArbitrateRequest{}, &pb.ArbitrateStreamRequest{}
	if err := errors.Join(
		prototext.Unmarshal([]byte(`merge_node: "q"`+fullEvidence), call), prototext.Unmarshal([]byte(fullEvidence), message),
	); err != nil {
		t.Fatal(err)
	}
	released := releasedContract(t)
	for request, send := range map[proto.Message]func() error{
		call:    func() error { _, err := service.Arbitrate(t.Context(), call); return err },
		message: func() error { return sendOnAStream(t.Context(), service, message) },
	} {
		if err := send(); err != nil {
			t.Fatalf("with nothing new: %v", err)
		}
		eachNovelty(released, request.ProtoReflect(), func(name protoreflect.FullName) {
			err := send()
			if t.Log(name, err); status.Code(err) != codes.InvalidArgument {
				t.Errorf("with %s: error = %v, want INVALID_ARGUMENT", name, err)
			}
		})
	}
}

func sendOnAStream(ctx context.Context, service pb.ArbiterServiceClient, message *pb.ArbitrateStreamRequest) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := service.ArbitrateStream(ctx)
	if err != nil {
		return err
	}
	if err := stream.Send(message); err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	_, err = stream.Recv()
	return err
}

func releasedContract(t *testing.T) *protoregistry.Files {
	var set descriptorpb.FileDescriptorSet
	if err := proto.Unmarshal([]byte(release.tool("buf", "build", "--as-file-descriptor-set", "--output=-").output(t)), &set); err != nil {
		t.Fatal(err)
	}
	files, err := protodesc.NewFiles(&set)
	if err != nil {
		t.Fatal(err)
	}
	return files
}

// eachNovelty sets, one at a time, each field and enum value in the message that the release lacks, and calls try.
func eachNovelty(released *protoregistry.Files, message protoreflect.Message, try func(protoreflect.FullName)) {
	isNew := func(d protoreflect.Descriptor) bool {
		_, err := released.FindDescriptorByName(d.FullName())
		return err != nil
	}
	fields := message.Descriptor().Fields()
	for i := range fields.Len() {
		field := fields.Get(i)
		with := func(novelty protoreflect.Descriptor, value protoreflect.Value) {
			if field.IsList() {
				message.Mutable(field).List().Append(value)
			} else {
				message.Set(field, value)
			}
			try(novelty.FullName())
			message.Clear(field)
		}
		switch {
		case isNew(field):
			with(field, someValue(message, field))
		case field.Enum() != nil:
			for j := range field.Enum().Values().Len() {
				if value := field.Enum().Values().Get(j); isNew(value) {
					with(value, protoreflect.ValueOfEnum(value.Number()))
				}
			}
		case field.Message() != nil && field.IsList():
			for list, j := message.Get(field).List(), 0; j < list.Len(); j++ {
				eachNovelty(released, list.Get(j).Message(), try)
			}
		case field.Message() != nil && message.Has(field):
			eachNovelty(released, message.Get(field).Message(), try)
		}
	}
}

// someValue returns a value other than the default for a field, or for an item of it.
func someValue(message protoreflect.Message, field protoreflect.FieldDescriptor) protoreflect.Value {
	zero := message.NewField(field)
	if field.IsList() {
		zero = zero.List().NewElement()
	}
	candidates := []any{true, "x", uint32(1), uint64(1), protoreflect.EnumNumber(1)}
	if i := slices.IndexFunc(candidates, func(c any) bool { return reflect.TypeOf(c) == reflect.TypeOf(zero.Interface()) }); i >= 0 {
		return protoreflect.ValueOf(candidates[i])
	}
	return zero // an empty message is sent all the same
}
