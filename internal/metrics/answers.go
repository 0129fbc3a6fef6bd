package metrics

import (
	"hash/maphash"
	"slices"

	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

// Answer is what a decision alone does not say about itself.
type Answer struct {
	Voted     bool // its node is neither given nor a summary
	Repeats   bool // it says what the stream's last answer for that node said
	Overturns bool // that last answer was a COMMIT, and this one is not, or has another value
}

// AnswerToCall describes a call's decision.
func AnswerToCall(req *pb.ArbitrateRequest) Answer {
	return Answer{Voted: !slices.ContainsFunc(req.Nodes, func(node *pb.Node) bool { return node.Id == req.MergeNode && node.Outcome != nil })}
}

// Stream remembers enough of a stream to count each vote and branch once, however often it is sent or asked about.
// It keeps hashes, so that it keeps no message alive. The zero value is ready.
type Stream struct {
	nodes  map[uint64]lastAnswer
	billed map[uint64]bool // branches
}

type lastAnswer struct {
	unvoted, abridged bool
	verdict           pb.Verdict
	contamination     uint64
	value, remedies   uint64
	// discard is one of the branches to discard, or 0. While a void vote gathers stragglers it stays on
	// the list; once it is gone, the vote was run again and this is a new answer.
	discard uint64
}

var seed = maphash.MakeSeed()

func hash[T comparable](value T) uint64 { return maphash.Comparable(seed, value) }

// Footprint returns about the memory that it holds.
func (s *Stream) Footprint() int { return 96*len(s.nodes) + 32*len(s.billed) }

// Take notes a message that was applied, and returns the cost of the branches that are new in it.
func (s *Stream) Take(msg *pb.ArbitrateStreamRequest) (cost Cost) {
	if s.nodes == nil {
		s.nodes, s.billed = map[uint64]lastAnswer{}, map[uint64]bool{}
	}
	for _, node := range msg.Nodes {
		if last := s.nodes[hash(node.Id)]; last.unvoted != (node.Outcome != nil) {
			last.unvoted = node.Outcome != nil
			s.nodes[hash(node.Id)] = last
		}
	}
	for _, branch := range msg.Branches {
		cost.addOnce(branch, s.billed)
	}
	return cost
}

// Answer notes a decision that answered the last message taken.
func (s *Stream) Answer(decision *pb.Decision) Answer {
	last := s.nodes[hash(decision.NodeId)]
	now := lastAnswer{unvoted: last.unvoted, abridged: decision.Abridged, verdict: decision.Verdict, value: hash([2]string{decision.Value, decision.Candidate})}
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
	s.nodes[hash(decision.NodeId)] = now

	// A caller that got an abridged decision asks for the whole one, which then adds nothing to count.
	sameDetails := last.abridged || sameVote && now.value == last.value && now.remedies == last.remedies
	return Answer{
		Voted:     !now.unvoted,
		Repeats:   now.verdict == last.verdict && now.contamination == last.contamination && sameDetails,
		Overturns: last.verdict == pb.Verdict_VERDICT_COMMIT && (now.verdict != last.verdict || now.value != last.value),
	}
}
