package counts

import (
	"slices"

	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

// answer is enough of a decision to tell whether the next one on its node says anything new.
type answer struct {
	abridged        bool
	verdict         pb.Verdict
	contamination   uint32
	value, remedies uint64
	// discard is one of the branches to discard, or 0. While a void vote gathers stragglers it stays on
	// the list; once it is gone, the vote was run again and this is a new answer.
	discard uint64
}

// advance puts a decision in the place of the last answer. It reports whether the decision says the same,
// and whether it takes back a COMMIT or changes its value.
func (a *answer) advance(decision *pb.Decision) (repeats, overturns bool) {
	last := *a
	now := answer{abridged: decision.Abridged, verdict: decision.Verdict, value: hash([2]string{decision.Value, decision.Candidate})}
	for _, kind := range decision.Contamination {
		now.contamination |= 1 << kind
	}
	sameVote := last.discard == 0
	for _, remedy := range decision.Remedies {
		now.remedies = hash([3]uint64{now.remedies, uint64(remedy.Action), hash(remedy.NodeId)})
		if len(remedy.Discard) > 0 {
			now.discard = hash(remedy.Discard[0])
			sameVote = sameVote || slices.ContainsFunc(remedy.Discard, func(id string) bool { return hash(id) == last.discard })
		}
	}
	*a = now

	// A caller that got an abridged decision asks for the whole one, which then adds nothing to count.
	sameDetails := last.abridged || sameVote && now.value == last.value && now.remedies == last.remedies
	repeats = now.verdict == last.verdict && now.contamination == last.contamination && sameDetails
	overturns = last.verdict == pb.Verdict_VERDICT_COMMIT && (now.verdict != last.verdict || now.value != last.value)
	return repeats, overturns
}
