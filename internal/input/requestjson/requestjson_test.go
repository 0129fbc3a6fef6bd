package requestjson

import (
	"errors"
	"os"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/merge-arbiter/arbiterd/internal/input/textfile"
	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

func admitAll(protoreflect.FieldDescriptor) error { return nil }

func TestABodyHoldsOneRequest(t *testing.T) {
	for text, want := range map[string]string{
		`[{"merge_node":"a"}]`:    "",
		`[{},{}]`:                 "the end of the list after one request",
		`[]`:                      "expected an object",
		`{} {}`:                   "more follows",
		`{} x`:                    "column 4",
		``:                        "it ends before",
		`{"nodes":[{"id":nul}]}`:  "nodes[0].id: not valid JSON",
		`{"nodes":[{"id":"a"}}`:   "not valid JSON",
		`{"nodes":[],"Nodes":[]}`: "nodes: already set",
	} {
		err := Unmarshal([]byte(text), &pb.ArbitrateRequest{}, admitAll)
		if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}

func TestAdmitStopsTheReadingBeforeAnElementIsBuilt(t *testing.T) {
	full, request, admitted := errors.New("full"), &pb.ArbitrateRequest{}, 0
	err := Unmarshal([]byte(`{"Branches":[{},{},{},{}]}`), request, func(list protoreflect.FieldDescriptor) error {
		if admitted++; admitted > 2 && list.Name() == "branches" {
			return full
		}
		return nil
	})
	if bad, ok := errors.AsType[*textfile.Error](err); !ok || !errors.Is(err, full) || bad.Field != "branches" || len(request.GetBranches()) != 2 {
		t.Errorf("got %v and %v", err, request)
	}
}

// FuzzUnmarshal checks that all of protobuf's own JSON is read, and read alike.
func FuzzUnmarshal(f *testing.F) {
	typical, err := os.ReadFile("../../../testdata/typical.json")
	if err != nil {
		f.Fatal(err)
	}
	f.Add(typical)
	f.Add([]byte(`{"branches":[{"status":2.0,"latency":"315576000000s","tokens":"1e3","value":"\ud83d\ude00"}],"policy":null}`))
	f.Fuzz(func(t *testing.T, text []byte) {
		got, want := &pb.ArbitrateRequest{}, &pb.ArbitrateRequest{}
		err := Unmarshal(text, got, admitAll)
		// protojson lets a few numbers through that are not JSON, and the rules refuse a negative enum number anyway.
		if protojson.Unmarshal(text, want) != nil || err != nil && (strings.Contains(err.Error(), "not valid JSON") || strings.Contains(err.Error(), `found "-`)) {
			return
		}
		if err != nil || !proto.Equal(got, want) {
			t.Errorf("got %v (%v), want %v", got, err, want)
		}
	})
}
