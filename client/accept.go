package client

import (
	"context"
	"maps"
	"slices"

	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

// accept carries out a COMMIT.
func (n *node) accept(ctx context.Context, decision *pb.Decision) error {
	if n.withholds(decision) {
		return n.refusal(withheld(decision), ErrEqualText)
	}
	if err := n.adopt(decision); err != nil {
		return n.fail(n.refusal(decision, err))
	}
	if err := n.act(ctx); err != nil {
		return err
	}
	n.committed, n.claim = decision, min(n.claim, binding)
	if n.state != folded {
		n.state = settled
	}
	return nil
}

// adopt takes the decision's winner, unless the node has one that can no longer be taken back.
func (n *node) adopt(decision *pb.Decision) error {
	if n.state == folded {
		return nil
	}
	if n.winner != nil {
		n.run.revisedAt = n.run.tick()
	}
	endorsers := n.outcomesOf(decision.GetEndorsers())
	if n.given {
		endorsers = []*outcome{n.stated}
	}
	winner := elect(endorsers, decision.GetValue())
	switch {
	case winner == nil:
		return errNoEndorsers
	case n.claim == replaceable:
		n.state, n.winner, n.effectsRun = writing, winner, 0
		if n.checked == nil && n.standsFor == "" {
			n.noteWrites(winner, endorsers)
		}
	case !n.same(winner.ballot, n.winner.ballot) && !slices.Contains(endorsers, n.winner):
		return ErrOverturned
	}
	n.keepRest(endorsers)
	return nil
}

// elect picks the endorser that most others resemble in what was not voted on.
func elect(endorsers []*outcome, value string) *outcome {
	// An answer can be spelled like the ballot of another answer with effects.
	if slices.ContainsFunc(endorsers, func(o *outcome) bool { return effectsDigest(o.effects) != effectsDigest(endorsers[0].effects) }) {
		return nil
	}
	return mostTypical(slices.DeleteFunc(slices.Clone(endorsers), func(o *outcome) bool { return o.ballot != value }))
}

func mostTypical(outcomes []*outcome) *outcome {
	return commonest(outcomes, func(o *outcome) string {
		parts := []string{string(o.value)}
		for _, key := range slices.Sorted(maps.Keys(o.writes)) {
			parts = append(parts, key, o.writes[key].digest())
		}
		return digest(parts...)
	})
}

// act applies the winner's writes and runs its effects, from where an earlier call left off.
func (n *node) act(ctx context.Context) error {
	if err := n.restoreTouched(ctx); err != nil || n.checked != nil {
		return err
	}
	winner := n.winner
	if len(winner.writes) > 0 || len(winner.effects) > 0 {
		n.claim = max(n.claim, binding)
	}
	if n.state == writing {
		if err := n.run.store.apply(ctx, winner.writes); err != nil {
			return err
		}
		n.advance(writing, acting)
	}
	for _, effect := range winner.effects[n.effectsRun:] {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		n.effectsRun++
		run := effect.run
		effect.run = func(ctx context.Context) error { return n.run.unlocked(func() error { return run(ctx) }) }
		n.runEffect(ctx, n.effectsRun-1, effect, func(failure error) { _ = n.fail(failure) })
		if n.state == failed {
			return n.failure
		}
	}
	return nil
}

// restoreTouched undoes what the node's branches wrote straight to the store.
func (n *node) restoreTouched(ctx context.Context) error {
	if !n.isShared() {
		return nil
	}
	r := n.run
	if err := r.store.restore(ctx, slices.Sorted(maps.Keys(n.shared.touched))); err != nil {
		return err
	}
	clear(n.shared.touched)
	n.shared.last = r.tick()
	return nil
}
