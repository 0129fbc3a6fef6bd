package vote

import (
	"fmt"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/merge-arbiter/arbiterd/internal/gateway/protocol"
	"github.com/merge-arbiter/arbiterd/internal/holds"
	"github.com/merge-arbiter/arbiterd/internal/metrics"
	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

// Outcome is how a turn ends. It is decided once, and then answered, counted and logged.
type Outcome struct {
	Kind metrics.Outcome
	// The agent gets the reply or, if there is none, the problem.
	Reply   *Reply
	Problem *protocol.Problem
	// Replaced is true if the reply is not the first.
	Replaced bool
	// Hold is set if the turn was held. The vote then leaves the reply and the problem to its caller.
	Hold *holds.Record
	// Flaw says why the last unusable reply of a held turn could not vote.
	Flaw string

	// Decision is nil if no vote got that far. On a held turn its verdict is ESCALATE.
	Decision *pb.Decision
	// Branches counts the model calls of a voted turn, the first included, and Tokens what they used.
	Branches int
	Tokens   uint64
}

// Unanswered is the error of a vote for which too few samples answered.
type Unanswered struct {
	Answered int
	Failure  *Failure
	// Waited is true if the vote has waited for a witness to take calls again.
	Waited bool
}

func (u *Unanswered) Error() string {
	return fmt.Sprintf("too few samples answered for a vote (%d), because %v", u.Answered, u.Failure.Err)
}

// Escalated returns the decision of a turn that was held, whatever the arbiter said of its vote alone.
func Escalated(decision *pb.Decision) *pb.Decision {
	held := proto.CloneOf(decision)
	held.Verdict, held.Value, held.Candidate = pb.Verdict_VERDICT_ESCALATE, "", ""
	held.Remedies = []*pb.Remedy{{Action: pb.Action_ACTION_REVIEW, NodeId: held.NodeId}}
	return held
}

// conclude says what comes of a node that has a winner.
func (v *vote) conclude(n *node) Outcome {
	switch {
	case n.hasUnvouchedWinner():
		return v.held(n, metrics.UnvouchedTarget)
	case n.isInDoubt():
		return v.held(n, metrics.CopiedSamples)
	}
	// In a recount, a sample endorses a value that may be only the start of its own.
	var winners []*Sample
	for _, branch := range slices.Sorted(slices.Values(n.decision.Endorsers)) {
		if cast := v.cast[branch]; cast.ballot.Key == cast.sample.ballot.Key {
			winners = append(winners, cast.sample)
		}
	}
	return v.handOn(n, winners)
}

// handOn picks the winner whose reply the agent gets.
func (v *vote) handOn(n *node, winners []*Sample) Outcome {
	hasCalls := func(s *Sample) bool { return len(s.Calls) > 0 }
	chosen := v.best(winners, hasCalls)
	switch {
	case slices.ContainsFunc(winners, (*Sample).isUnvouched):
		return v.held(n, metrics.UnvouchedTarget)
	case slices.ContainsFunc(winners, (*Sample).breaksRule):
		return v.held(n, metrics.Rule)
	case chosen != nil:
		return Outcome{Kind: metrics.Committed, Reply: chosen.AsReply(), Replaced: chosen != v.first, Decision: n.decision}
	case len(winners) > 0 && !slices.ContainsFunc(winners, hasCalls):
		return v.held(n, metrics.Declined)
	case v.first.Spoke:
		return v.held(n, metrics.TextAlreadySent)
	}
	return v.held(n, metrics.ForeignState)
}

// best returns the sample that the agent should get of those that are wanted, or nil if it can get none.
// The first reply goes before another of its own model, and that before a witness's.
func (v *vote) best(samples []*Sample, wanted func(*Sample) bool) (best *Sample) {
	for _, s := range samples {
		if wanted(s) && s.Fits && (s == v.first || !v.first.Spoke) && (best == nil || s.IsOwn && !best.IsOwn) {
			best = s
		}
	}
	return best
}

// explain says why a vote has ended with no winner. A turn is not held for what the gateway failed to find out.
func (v *vote) explain() (Outcome, error) {
	answered, voted, values := 0, uint32(0), map[string]bool{}
	for _, s := range v.samples {
		if s.IsAnswer() {
			answered++
		}
		if s.ballot != nil {
			voted, values[s.ballot.Key] = voted+1, true
		}
	}
	switch {
	case v.noMemory != nil:
		return Outcome{}, v.noMemory
	case !v.panel.canDraw():
		waited := slices.ContainsFunc(v.panel.witnesses, func(w *witness) bool { return w.waited > 0 })
		return Outcome{}, &Unanswered{answered, v.panel.failure, waited}
	case len(values) > 1:
		return v.held(v.main, metrics.NoAgreement), nil
	case v.main.decision.Count.GetSupport() < voted:
		return v.held(v.main, metrics.CopiedSamples), nil
	case v.flaw != "":
		return v.held(v.main, metrics.UnusableReplies), nil
	}
	return v.held(v.main, metrics.Unsettled), nil
}
