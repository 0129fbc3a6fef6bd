package client

import (
	"cmp"
	"context"
	"fmt"
)

// Effect is a function that changes the world, such as a refund. Branches only queue it.
// The calls that a branch queues, with their arguments and order, are part of its vote,
// and the winner's are run once, after COMMIT.
type Effect[Args any] struct {
	// Name must differ from that of any other effect.
	Name string
	Func func(context.Context, Args) error
	// Volatile names JSON fields of the arguments, at any depth, that are not voted
	// on, such as a note in free text. They come unchecked from one endorser.
	Volatile []string
}

// Queue proposes a call. Arguments that cannot be encoded fail the branch, and so does a later [Tool.Call].
// In shadow mode the first branch's call is run at once.
func (e Effect[Args]) Queue(b *Branch, args Args) {
	data, err := freeze(args)
	if err != nil {
		_ = b.spoil(fmt.Errorf("arguments of effect %q: %w", e.Name, err))
	}
	queued := newQueuedEffect(e.Name, data, e.Volatile, func(ctx context.Context) error {
		args, err := thaw[Args](data)
		if err != nil {
			return err
		}
		return e.Func(ctx, args)
	})
	var place int
	if b.record(func() { place, b.effects = len(b.effects), append(b.effects, queued) }) == nil && b.isLive {
		queued.run = func(ctx context.Context) error { return e.Func(ctx, args) }
		b.live.perform(b.node, place, queued)
	}
}

type idempotencyKey struct{}

// IdempotencyKey returns, inside an [Effect]'s function, a key to hand to the service that it calls. The key is made of
// [RunOptions.ID], the step and the effect's place in the step, such as "ticket-7/pay#1/0". So it is the same when a task
// is run again after a crash. It is "" if the run has no id of yours.
func IdempotencyKey(ctx context.Context) string {
	key, _ := ctx.Value(idempotencyKey{}).(string)
	return key
}

type queuedEffect struct {
	name      string
	args      []byte
	votedArgs string
	run       func(context.Context) error
}

func newQueuedEffect(name string, args []byte, volatile []string, run func(context.Context) error) queuedEffect {
	return queuedEffect{name: name, args: args, votedArgs: canonical(args, volatile...), run: run}
}

// runEffect calls failed if the effect returns an error, panics or exits the goroutine.
func (n *node) runEffect(ctx context.Context, place int, effect queuedEffect, failed func(error)) {
	var key string
	if runID := n.run.options.ID; runID != "" {
		key = fmt.Sprintf("%s/%s/%d", runID, cmp.Or(n.standsFor, n.id), place)
	}
	contain(func() error { return effect.run(context.WithValue(ctx, idempotencyKey{}, key)) }, func(err error) {
		if err != nil {
			failed(&EffectError{Node: n.id, Effect: effect.name, Err: err})
		}
	})
}

func effectsDigest(effects []queuedEffect) string {
	if len(effects) == 0 {
		return ""
	}
	var parts []string
	for _, effect := range effects {
		parts = append(parts, effect.name, effect.votedArgs)
	}
	return digest(parts...)
}
