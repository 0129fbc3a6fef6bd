package wire_test

import (
	"bytes"
	"errors"
	"os"
	"runtime"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protopath"
	"google.golang.org/protobuf/reflect/protorange"

	"github.com/merge-arbiter/arbiterd/internal/evidence"
	"github.com/merge-arbiter/arbiterd/internal/printable"
	"github.com/merge-arbiter/arbiterd/internal/server/wire"
	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
	"github.com/merge-arbiter/arbiterd/test/everyfield"
)

var defaults = evidence.DefaultLimits()

func unbounded(int) error { return nil }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func parse(text string) *pb.ArbitrateRequest {
	req := &pb.ArbitrateRequest{}
	return must(req, protojson.Unmarshal([]byte(text), req))
}

func typical() []byte { return must(os.ReadFile("../../../testdata/typical.json")) }

func wantRefusal(t *testing.T, err error, field, cause string) {
	t.Helper()
	if got, ok := errors.AsType[*evidence.Error](err); !ok || got.Field != field || !strings.Contains(got.Cause, cause) || got.TooLarge {
		t.Errorf("got %#v; want %q at %q", err, cause, field)
	}
}

func TestBothFormatsCountAlike(t *testing.T) {
	limits := evidence.Limits{Nodes: 2, Branches: 3, Elements: 4}
	decodeBoth := func(text string) (fromJSON, fromProto error) {
		_, fromJSON = wire.JSONCall([]byte(text), &limits, unbounded)
		_, fromProto = wire.Call(must(proto.Marshal(parse(text))), &limits, unbounded)
		return fromJSON, fromProto
	}
	if err := errors.Join(decodeBoth(`{"nodes": [{"depends_on": ["[,,{", "\",\\"]}, {"required_observations": []}],
		"branches": [{}, {}, {"ledger": {"reads": [{}]}}], "policy": {"enforce": [14]}}`)); err != nil {
		t.Errorf("exactly at the limits: %v", err)
	}
	for text, field := range map[string]string{
		`{"nodes": [{}, {}, {}]}`:                                                         "nodes",
		`{"workflow": "nodes", "branches": [{}, {}, {}, {}]}`:                             "branches",
		`{"\u0062ranches": [{}, {}, {}, {}]}`:                                             "branches",
		`{"policy": {"enforce": [14, 14, 300, 14, 14]}}`:                                  "policy.enforce",
		`{"nodes": [{"depends_on": ["", "", ""]}], "baselines": [{}, {}]}`:                "baselines",
		`{"branches": [{}, {"history": {"observations": [{}, {}, {}, {}, {}, {}, {}]}}]}`: "branches[1].history.observations",
	} {
		fromJSON, fromProto := decodeBoth(text)
		wantRefusal(t, fromJSON, field, "limit")
		wantRefusal(t, fromProto, field, "limit")
	}
	_, err := wire.StreamMessage(must(proto.Marshal(&pb.ArbitrateStreamRequest{Decide: make([]string, 3), Discard: make([]string, 2)})), &limits, unbounded)
	wantRefusal(t, err, "discard", "limit")
}

// A list that the counter passed over could decode to a hundred times its size.
func TestEveryListOfTheContractIsCounted(t *testing.T) {
	call, message := everyfield.Set(&pb.ArbitrateRequest{}, "x"), everyfield.Set(&pb.ArbitrateStreamRequest{}, "x")
	for name, c := range map[string]struct {
		sent   proto.Message
		decode func(*evidence.Limits) (proto.Message, error)
	}{
		"call": {call, func(l *evidence.Limits) (proto.Message, error) {
			return wire.Call(must(proto.Marshal(call)), l, unbounded)
		}},
		"JSON": {call, func(l *evidence.Limits) (proto.Message, error) {
			return wire.JSONCall(must(protojson.Marshal(call)), l, unbounded)
		}},
		"stream": {message, func(l *evidence.Limits) (proto.Message, error) {
			return wire.StreamMessage(must(proto.Marshal(message)), l, unbounded)
		}},
	} {
		limits := evidence.Limits{Nodes: len(call.Nodes), Branches: len(call.Branches)}
		limits.Elements = -limits.Nodes - limits.Branches
		must(0, protorange.Range(c.sent.ProtoReflect(), func(path protopath.Values) error {
			if path.Index(-1).Step.Kind() == protopath.ListIndexStep {
				limits.Elements++
			}
			return nil
		}))
		if got, err := c.decode(&limits); err != nil || !proto.Equal(got, c.sent) {
			t.Errorf("%s, exactly at the limits: got %v, %v", name, got, err)
		}
		limits.Elements--
		if _, err := c.decode(&limits); err == nil {
			t.Errorf("%s: some list is not counted", name)
		}
	}
}

func TestJSONErrorsNameTheField(t *testing.T) {
	for text, field := range map[string]string{
		`{"nodes": [{}, {"id": "é", "isolation": "airtight"}]}`:      "nodes[1].isolation",
		"{\r\n\"nodes\": [\r\n{\"id\": {}}]}":                        "nodes[0].id",
		`{"nodes": [{"id": "a", "extra": 1}]}`:                       "nodes[0].extra",
		`{"branches": [{"inputs": [{}, {"value": "` + "\xff" + `"}]`: "branches[0].inputs[1].value",
		`{"workflow": "a", "workflow": "b"}`:                         "workflow",
		`{"nodes": {}}`:                                              "nodes",
		`{} {}`:                                                      "",
		`{"nodes": [`:                                                "nodes[0]",
		`{"` + strings.Repeat("k", 1<<20) + `": 1}`:                  printable.Clip(strings.Repeat("k", 100), 60),
	} {
		_, err := wire.JSONCall([]byte(text), &defaults, unbounded)
		wantRefusal(t, err, field, "JSON")
		if err != nil && len(err.Error()) > 300 {
			t.Errorf("an error of %d bytes", len(err.Error()))
		}
	}
	if _, err := wire.JSONCall([]byte("\uFEFF{}\r\n"), &defaults, unbounded); err != nil {
		t.Errorf("with a byte order mark: %v", err)
	}
}

func TestBinaryErrorsNameTheField(t *testing.T) {
	data := must(proto.Marshal(parse(`{"branches": [{}, {"ledger": {"writes": [{}, {}, {"key": "here"}]}}]}`)))
	_, err := wire.Call(bytes.Replace(data, []byte("here"), []byte("h\xc3\x28e"), 1), &defaults, unbounded)
	wantRefusal(t, err, "branches[1].ledger.writes[2].key", "UTF-8")
	_, err = wire.Call(bytes.Replace(data, []byte("\x04here"), []byte("\x05here"), 1), &defaults, unbounded)
	wantRefusal(t, err, "branches[1].ledger.writes[2]", "malformed")
	_, err = wire.Call(bytes.Repeat(protowire.AppendTag(nil, 99, protowire.StartGroupType), 1<<20), &defaults, unbounded)
	wantRefusal(t, err, "", "malformed")
}

// Numbering the faulty element parses the fields before it again, which must go as it did the first time.
func TestAFaultIsLocatedAfterAnyShortField(t *testing.T) {
	faultyBranch := []byte("\x1a\x01\xff")
	for tag := range 256 {
		for length := range 256 {
			data := slices.Concat([]byte{byte(tag), byte(length)}, make([]byte, length), faultyBranch)
			agreeWithUnmarshal(t, data)
		}
	}
	_, err := wire.Call(slices.Concat([]byte("\x02\x00"), faultyBranch), &defaults, unbounded)
	wantRefusal(t, err, "", "malformed")
}

func TestNothingIsDecodedWithoutMemory(t *testing.T) {
	full := errors.New("full")
	req, err := wire.Call(must(proto.Marshal(parse(`{"workflow": "w"}`))), &defaults, func(int) error { return full })
	if !errors.Is(err, full) || req.GetWorkflow() != "" {
		t.Errorf("got %v, %v", req, err)
	}
}

func TestTheEstimateIsCloseToTheHeapUsed(t *testing.T) {
	many := func(element string) string { return strings.Join(slices.Repeat([]string{element}, 20_000), ",") }
	real := parse(string(typical()))
	real.Branches = slices.Repeat(real.Branches, 200)
	for name, text := range map[string]string{
		"typical":      protojson.MarshalOptions{}.Format(real),
		"nodes":        `{"nodes": [` + many(`{"given": {}, "quorum": {}, "max_faults": 1}`) + `]}`,
		"branches":     `{"branches": [` + many(`{"latency": "1s"}`) + `]}`,
		"observations": `{"branches": [{"history": {"observations": [` + many("{}") + `]}}]}`,
		"strings":      `{"nodes": [{"depends_on": [` + many(`"research"`) + `]}]}`,
	} {
		for format, c := range map[string]struct {
			decode func([]byte, *evidence.Limits, wire.Reserve) (*pb.ArbitrateRequest, error)
			data   []byte
		}{"JSON": {wire.JSONCall, []byte(text)}, "binary": {wire.Call, must(proto.Marshal(parse(text)))}} {
			estimate, before := 0, liveHeap()
			req := must(c.decode(c.data, &defaults, func(bytes int) error { estimate += bytes; return nil }))
			used := liveHeap() - before
			runtime.KeepAlive(req)
			runtime.KeepAlive(c.data)
			if ratio := float64(estimate) / float64(used); ratio < 0.85 || ratio > 2.5 {
				t.Errorf("%s as %s: estimated %d, used %d", name, format, estimate, used)
			}
		}
	}
}

func liveHeap() int {
	runtime.GC()
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

// agreeWithUnmarshal holds the decoders of calls and of streams to proto.Unmarshal's results.
func agreeWithUnmarshal(t *testing.T, data []byte) {
	t.Helper()
	check := func(got proto.Message, err error) {
		want, known := got.ProtoReflect().New().Interface(), got.ProtoReflect().New().Interface()
		wantErr := proto.Unmarshal(data, want)
		if err == nil && (wantErr != nil || !proto.Equal(got, want)) {
			t.Fatalf("%x: got %v; want %v, %v", data, got, want, wantErr)
		}
		// Only unknown fields, which the rules refuse anyway, may be refused early.
		if err != nil && (proto.UnmarshalOptions{DiscardUnknown: true}).Unmarshal(data, known) == nil && proto.Equal(known, want) {
			t.Fatalf("%x: refused a valid message: %v", data, err)
		}
	}
	check(wire.Call(data, &defaults, unbounded))
	check(wire.StreamMessage(data, &defaults, unbounded))
}

func FuzzBinary(f *testing.F) {
	f.Add(must(proto.Marshal(parse(string(typical())))))
	f.Add([]byte("\x1a\x04\x22\x02\xc3\x28"))
	f.Add([]byte("\x02\x0200\x22\x070000000"))
	f.Fuzz(agreeWithUnmarshal)
}

func FuzzJSONCall(f *testing.F) {
	f.Add([]byte(`{"nodes": [{"id": "a\"", "depends_on": ["b", "c"]}], "policy": {"enforce": [14]}}`))
	f.Add([]byte("{\"branches\": [{\"value\":\n\"é\\"))
	f.Fuzz(func(t *testing.T, data []byte) {
		want := &pb.ArbitrateRequest{}
		wantErr := protojson.Unmarshal(data, want)
		got, err := wire.JSONCall(data, &defaults, unbounded)
		if wantErr == nil && (err != nil || !proto.Equal(got, want)) {
			t.Fatalf("got %v, %v; want %v, %v", got, err, want, wantErr)
		}
	})
}
