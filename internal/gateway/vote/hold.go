package vote

import (
	"cmp"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
	"google.golang.org/protobuf/encoding/protojson"

	"github.com/merge-arbiter/arbiterd/internal/gateway/protocol"
	"github.com/merge-arbiter/arbiterd/internal/gateway/tools"
	"github.com/merge-arbiter/arbiterd/internal/holds"
	"github.com/merge-arbiter/arbiterd/internal/metrics"
	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

// held returns a hold with all that the vote knows of it. Its caller adds what it knows of the request.
func (v *vote) held(n *node, reason metrics.HoldReason) Outcome {
	decision := n.decision
	if decision.Verdict != pb.Verdict_VERDICT_ESCALATE {
		decision = Escalated(decision)
	}
	r := &holds.Record{Hold: holds.Hold{Reason: reason, DecisionID: decision.DecisionId}, Tool: v.Tools.Effects(v.first.Calls)[0].Name}
	// It fails only on text that is not UTF-8, and the evidence had none.
	r.Decision, _ = protojson.MarshalOptions{UseProtoNames: true}.Marshal(decision)
	for place, alike := range v.leaderFirst(n) {
		s := v.shown(alike)
		if doubts := unvouched(s); place == 0 && reason == metrics.UnvouchedTarget && len(doubts) > 0 {
			r.Tool = doubts[0].Tool
		}
		var reply jsontext.Value
		if s.Fits {
			reply = holds.Encode(s.AsReply())
		}
		r.Proposals, r.Replies = append(r.Proposals, proposalOf(s, len(alike))), append(r.Replies, reply)
	}
	return Outcome{Kind: metrics.Held, Hold: r, Flaw: v.flaw, Decision: decision}
}

// leaderFirst groups the samples by the value that they voted for.
func (v *vote) leaderFirst(n *node) [][]*Sample {
	var values [][]*Sample
	for _, s := range v.samples {
		if s.ballot == nil {
			continue
		}
		if i := slices.IndexFunc(values, func(alike []*Sample) bool { return alike[0].ballot.Key == s.ballot.Key }); i >= 0 {
			values[i] = append(values[i], s)
		} else {
			values = append(values, []*Sample{s})
		}
	}
	rank := func(alike []*Sample) int {
		if tally := n.decision.Count.GetTally(); len(tally) > 0 && v.cast[tally[0].BranchIds[0]].ballot.Key == alike[0].ballot.Key {
			return len(v.samples) + 1
		}
		return len(alike)
	}
	slices.SortStableFunc(values, func(a, b []*Sample) int { return rank(b) - rank(a) })
	return values
}

// shown picks the sample that stands for its value. Samples of one value can differ in their prose, and a person must
// see the one that caused the hold.
func (v *vote) shown(alike []*Sample) *Sample {
	for _, isDoubtful := range []func(*Sample) bool{(*Sample).isUnvouched, (*Sample).breaksRule} {
		if slices.ContainsFunc(alike, isDoubtful) {
			alike = slices.DeleteFunc(slices.Clone(alike), func(s *Sample) bool { return !isDoubtful(s) })
		}
	}
	fitting := alike[max(0, slices.IndexFunc(alike, func(s *Sample) bool { return s.Fits }))]
	return cmp.Or(v.best(alike, func(*Sample) bool { return true }), fitting)
}

func proposalOf(s *Sample, samples int) holds.Proposal {
	p := holds.Proposal{Samples: samples, Rule: s.ballot.Rule, Approvable: s.Fits}
	for _, call := range s.effects {
		arguments := jsontext.Value(protocol.Arguments(call.Arguments).OrNone())
		_ = arguments.Compact() // The ballot has shown that they are valid.
		p.Calls = append(p.Calls, holds.Call{ID: call.ID, Name: call.Name, Namespace: call.Namespace, Arguments: arguments})
	}
	for _, t := range unvouched(s) {
		p.Unvouched = append(p.Unvouched, holds.Unvouched{Name: t.Name(), Value: t.Value, Origin: t.Source.String(), Excerpt: t.Source.Excerpt})
	}
	return p
}

func unvouched(s *Sample) []tools.Target {
	return slices.DeleteFunc(slices.Clone(s.ballot.Targets), func(target tools.Target) bool { return target.Vouched })
}
