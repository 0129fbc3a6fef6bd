package quickdecode

import (
	"math/rand/v2"
	"slices"
	"testing"

	"google.golang.org/protobuf/proto"

	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
	"github.com/merge-arbiter/arbiterd/test/casetest"
	"github.com/merge-arbiter/arbiterd/test/everyfield"
)

func encode(t testing.TB, req *pb.ArbitrateRequest) []byte {
	encoded, err := proto.Marshal(req)
	if err != nil {
		t.Fatal(err)
	}
	return encoded
}

func everyField() *pb.ArbitrateRequest { return everyfield.Set(&pb.ArbitrateRequest{}, "é") }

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
	for _, c := range append(casetest.Load(t), casetest.Case{Name: "every field", Request: everyField()}) {
		if !agree(t, encode(t, c.Request)) {
			t.Errorf("%s was declined", c.Name)
		}
	}
}

func TestDamagedRequestsAreDeclinedOrReadAlike(t *testing.T) {
	whole := encode(t, everyField())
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
	f.Add(encode(f, everyField()))
	f.Fuzz(func(t *testing.T, data []byte) { agree(t, data) })
}
