package quickdecode

import (
	"math/rand/v2"
	"slices"
	"testing"

	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"

	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
	"github.com/merge-arbiter/arbiterd/test/casetest"
)

func encode(t testing.TB, req *pb.ArbitrateRequest) []byte {
	encoded, err := proto.Marshal(req)
	if err != nil {
		t.Fatal(err)
	}
	return encoded
}

func everyField(t testing.TB) *pb.ArbitrateRequest {
	req := &pb.ArbitrateRequest{}
	err := prototext.Unmarshal([]byte(`merge_node:"é" workflow:"w" explain:true policy{max_faults:0 enforce:[14,15]}
		nodes{id:"a" given{value:"v"}} nodes{id:"b" depends_on:"a"} checkpoints{hash:"h" parent_hash:"p"} baselines{key:"k" sequence:1}
		branches{} branches{id:"x" node_id:"b" status:2 value:"v" sample_id:"s" parent_state_hash:"h" fault_domain:"d" latency{seconds:1 nanos:2}
			inputs{node_id:"a" value:"v"} history{observations{key:"k" digest:"d" unused:true} observations{}}
			ledger{reads{key:"k" sequence:300 prefix:true} writes{key:"k" sequence:9223372036854775807 reversible:true}}}`), req)
	if err != nil {
		t.Fatal(err)
	}
	return req
}

// agree reports whether the quick decoder took the data, and fails unless the library reads it the same way.
func agree(t *testing.T, data []byte) bool {
	got, release := Request(data)
	if got != nil {
		defer release()
	}
	want := &pb.ArbitrateRequest{}
	if err := proto.Unmarshal(data, want); got != nil && (err != nil || !proto.Equal(got, want)) {
		t.Fatalf("%q\n got %v\nwant %v, %v", data, got, want, err)
	}
	return got != nil
}

func TestOrdinaryRequestsAreTaken(t *testing.T) {
	for _, c := range append(casetest.Load(t), casetest.Case{Name: "every field", Request: everyField(t)}) {
		if !agree(t, encode(t, c.Request)) {
			t.Errorf("%s was declined", c.Name)
		}
	}
}

func TestDamagedRequestsAreDeclinedOrReadAlike(t *testing.T) {
	whole := encode(t, everyField(t))
	for i := range whole {
		agree(t, whole[:i])
		agree(t, slices.Concat(whole, whole[:i]))
		for b := range 256 {
			damaged := slices.Clone(whole)
			damaged[i] = byte(b)
			agree(t, damaged)
		}
	}
	rng := rand.New(rand.NewPCG(1, 2))
	for range 20_000 {
		damaged := slices.Clone(whole)
		for range 3 {
			damaged[rng.IntN(len(whole))] = whole[rng.IntN(len(whole))]
		}
		agree(t, damaged)
	}
}

func FuzzAgreesWithUnmarshal(f *testing.F) {
	f.Add(encode(f, everyField(f)))
	f.Fuzz(func(t *testing.T, data []byte) { agree(t, data) })
}
