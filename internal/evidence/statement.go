package evidence

import (
	"slices"

	"github.com/merge-arbiter/arbiterd/internal/match"
	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

// Statement is what a given or summarized node holds and consumed.
type Statement struct {
	Spelling string
	Value    match.Value
	Inputs   []Input
	// Replaced means that a given node has had another value, which a consumer may have taken.
	Replaced bool
	// Earlier counts the branches that were run for a summarized node and are not among its replicas.
	Earlier int

	summary *pb.Summary
}

// resolveStatement reads the outcome of a given or summarized node that is new or amended.
func (s *Store) resolveStatement(position int, msg *pb.Node) *Error {
	node := s.nodes[msg.Id]
	if !node.unresolved {
		return nil
	}
	node.unresolved = false
	summary := msg.GetSummary()
	field, spelling, sent := "summary", summary.GetValue(), summary.GetInputs()
	if given := msg.GetGiven(); given != nil {
		field, spelling, sent = "given", given.Value, given.Inputs
	}
	inputs, refusal := s.resolveInputs(node, sent)
	if refusal != nil {
		return refusal.within(field)
	}
	now := &Statement{
		Spelling: spelling, Value: match.Of(spelling, node.Match), Inputs: inputs,
		Replaced: msg.GetGiven().GetReplaced(), Earlier: int(summary.GetEarlierBranches()), summary: summary,
	}
	if old := node.Stated; old != nil {
		now.follow(old)
		if node.Given() && (now.Spelling != old.Spelling || !slices.Equal(now.Inputs, old.Inputs)) {
			s.change.Replaced = append(s.change.Replaced, Replacement{node, position, old.Inputs})
		}
		s.derivedBytes -= derivedBytes(node, old.Value, old.Inputs)
	}
	s.derivedBytes += derivedBytes(node, now.Value, now.Inputs)
	node.Stated = now
	return nil
}

// follow carries over what must not be forgotten when a statement is replaced.
func (now *Statement) follow(old *Statement) {
	if now.summary == nil {
		// Without a value, nothing shows that it stayed the same.
		changed := now.Value.Key != old.Value.Key || now.Spelling == "" && !slices.Equal(now.Inputs, old.Inputs)
		now.Replaced = now.Replaced || old.Replaced || changed
		return
	}
	earlier := old.Earlier
	if !now.continues(old) {
		earlier += int(old.summary.Replicas)
	}
	now.Earlier = max(now.Earlier, earlier)
}

// continues reports whether a summary can be the same vote as an older one, with more replicas or more evidence.
func (now *Statement) continues(old *Statement) bool {
	a, b := old.summary, now.summary
	sameVote := b.Replicas > a.Replicas || b.Replicas == a.Replicas && b.Support == a.Support && now.Value.Key == old.Value.Key
	return sameVote && !slices.ContainsFunc(old.Inputs, func(in Input) bool {
		i, found := slices.BinarySearchFunc(now.Inputs, in, byDependency)
		return !found || now.Inputs[i].Key != in.Key
	})
}
