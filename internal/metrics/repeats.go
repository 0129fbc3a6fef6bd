package metrics

import (
	"hash/maphash"
	"slices"

	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

// Answers remembers a stream's last answer for each node, so that one vote is counted once
// however often it is asked about.
type Answers map[string]answer

type answer struct {
	gist uint64
	// discard is one of the branches to discard. While a void vote gathers stragglers it stays on
	// the list; once it is gone, the vote was run again and this is a new answer.
	discard string
}

var seed = maphash.MakeSeed()

// Repeats records a decision and reports whether it says what the node's last one said.
func (a Answers) Repeats(decision *pb.Decision) bool {
	var gist maphash.Hash
	gist.SetSeed(seed)
	maphash.WriteComparable(&gist, decision.Verdict)
	maphash.WriteComparable(&gist, [2]string{decision.Value, decision.Candidate})
	for _, kind := range decision.Contamination {
		maphash.WriteComparable(&gist, kind)
	}
	last, answered := a[decision.NodeId]
	sameVote := last.discard == ""
	var now answer
	for _, remedy := range decision.Remedies {
		maphash.WriteComparable(&gist, remedy.Action)
		maphash.WriteComparable(&gist, remedy.NodeId)
		if len(remedy.Discard) > 0 {
			now.discard = remedy.Discard[0]
			sameVote = sameVote || slices.Contains(remedy.Discard, last.discard)
		}
	}
	now.gist = gist.Sum64()
	a[decision.NodeId] = now
	return answered && sameVote && now.gist == last.gist
}
