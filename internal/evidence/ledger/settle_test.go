package ledger

import (
	"slices"
	"testing"

	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

// A step on a long stream stays cheap only if it sends few earlier nodes back to be judged.
func TestAnIrreversibleWriteTouchesOnlyTheReadsThatItCanChange(t *testing.T) {
	for reversible, want := range map[bool][]string{false: nil, true: {"after the draft"}} {
		var index Index
		index.Open(0)
		send := func(node string, ledger *pb.Ledger) (touched []string) {
			index.Begin()
			index.Add(&Branch{Node: &Node{ID: node}}, ledger)
			if err := index.Settle(func() error { return nil }, func(n *Node) { touched = append(touched, n.ID) }); err != nil {
				t.Fatal(err)
			}
			return touched
		}
		send("first", &pb.Ledger{Writes: []*pb.Write{{Key: "k", Sequence: 1}}})
		send("draft", &pb.Ledger{Writes: []*pb.Write{{Key: "k", Sequence: 3, Reversible: reversible}}})
		send("before the draft", &pb.Ledger{Reads: []*pb.Read{{Key: "k", Sequence: 2}}})
		send("after the draft", &pb.Ledger{Reads: []*pb.Read{{Key: "k", Sequence: 4}}})
		if got := send("late", &pb.Ledger{Writes: []*pb.Write{{Key: "k", Sequence: 5}}}); !slices.Equal(got, want) {
			t.Errorf("after a draft with reversible=%t it touches %q, want %q", reversible, got, want)
		}
	}
}
