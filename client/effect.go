package client

import (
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

// Queue proposes a call. Arguments that cannot be encoded fail the branch.
func (e Effect[Args]) Queue(b *Branch, args Args) {
	data, err := freeze(args)
	if err != nil {
		_ = b.spoil(fmt.Errorf("arguments of effect %q: %w", e.Name, err))
		return
	}
	queued := queuedEffect{name: e.Name, key: callKey(e.Name, data, e.Volatile), run: func(ctx context.Context) error {
		args, err := thaw[Args](data)
		if err != nil {
			return err
		}
		return e.Func(ctx, args)
	}}
	_ = b.record(func() { b.effects = append(b.effects, queued) }) // a branch that has ended cannot win
}

type queuedEffect struct {
	name, key string
	run       func(context.Context) error
}

func effectsDigest(effects []queuedEffect) string {
	if len(effects) == 0 {
		return ""
	}
	keys := make([]string, len(effects))
	for i, effect := range effects {
		keys[i] = effect.key
	}
	return digest(keys...)
}
