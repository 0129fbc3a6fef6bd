package client

import (
	"context"
	"fmt"
	"slices"
)

// Tool is a function that reads the world and changes nothing. For one that does, see [Effect].
type Tool[Args, Reply any] struct {
	// Name must differ from that of any other tool.
	Name string
	Func func(context.Context, Args) (Reply, error)
	// Volatile names JSON fields, at any depth of the arguments or the reply, that differ between
	// honest calls: timestamps, request ids. The branch sees them, and the arbiter does not. JSON inside a string counts too.
	Volatile []string
	// Memoize calls Func once for the same arguments in a step, so that all its branches see
	// one world. Errors are not kept. Leave it off for a tool that a branch polls.
	Memoize bool
}

// Call calls the tool, and records the question and the reply or error as an observation.
// After the branch has queued an effect, it returns [ErrCallAfterEffect] and the branch has no vote.
func (t Tool[Args, Reply]) Call(ctx context.Context, b *Branch, args Args) (reply Reply, err error) {
	question, err := freeze(args)
	if err != nil {
		err = b.disqualify(fmt.Errorf("arguments of tool %q: %w", t.Name, err))
	}
	if err == nil {
		err = b.mayCall(t.Name)
	}
	if err != nil {
		return reply, err
	}
	key := callKey(t.Name, question, t.Volatile)
	answered, err := b.question(key)
	if err != nil {
		return reply, err
	}
	var data []byte
	defer func() {
		if cause := recover(); cause != nil {
			answered(digest("panic", fmt.Sprint(cause)))
			panic(cause)
		}
		if err != nil {
			answered(digest("error", err.Error()))
		} else {
			call := toolCall{t.Name, question, data, t.Volatile, key, digest(spellMasked(data, t.Volatile))}
			answered(call.digest)
			_ = b.record(func() { b.calls = append(b.calls, call) })
		}
	}()
	if b.isLive {
		reply, data, err = t.callLive(ctx, b, args, question)
	} else if data, err = t.callCopied(ctx, b, question); err == nil {
		reply, err = thaw[Reply](data)
	}
	return reply, err
}

// Key returns the observation key of a call, for [Step.Require].
func (t Tool[Args, Reply]) Key(args Args) string {
	question, _ := freeze(args) // arguments that cannot be encoded give a key that no call has
	return fit(callKey(t.Name, question, t.Volatile), maxKeyBytes)
}

func (t Tool[Args, Reply]) callCopied(ctx context.Context, b *Branch, question []byte) ([]byte, error) {
	key := callKey(t.Name, question, nil)
	for _, earlier := range slices.Backward(b.replayed) {
		if earlier.key == callKey(t.Name, question, t.Volatile) {
			return earlier.reply, nil
		}
	}
	call := func() ([]byte, error) {
		args, err := thaw[Args](question)
		if err != nil {
			return nil, err
		}
		reply, err := t.Func(ctx, args)
		if err != nil {
			return nil, err
		}
		data, err := t.freezeReply(b, reply)
		if b.live != nil {
			data = b.live.beforeEffects(key, data)
		}
		return data, err
	}
	if t.Memoize {
		return remember(ctx, b, "tool "+key, call)
	}
	return call()
}

// callLive hands the tool and the branch each other's own values, unless Memoize has another branch's reply.
func (t Tool[Args, Reply]) callLive(ctx context.Context, b *Branch, args Args, question []byte) (reply Reply, data []byte, err error) {
	key, called := callKey(t.Name, question, nil), false
	call := func() ([]byte, error) {
		called = true
		if reply, err = t.Func(ctx, args); err != nil {
			return nil, err
		}
		return t.freezeReply(b, reply)
	}
	var unshared error
	if t.Memoize && question != nil && b.live.mayShare(key) {
		data, unshared = remember(ctx, b, "tool "+key, call)
	} else {
		data, unshared = call()
	}
	if unshared == nil {
		b.live.saw(key, data)
	}
	switch {
	case called:
	case unshared == nil:
		reply, err = thaw[Reply](data)
	default:
		err = unshared
	}
	return reply, data, err
}

func (t Tool[Args, Reply]) freezeReply(b *Branch, reply Reply) ([]byte, error) {
	data, err := freeze(reply)
	if err != nil {
		return nil, b.spoil(fmt.Errorf("reply of tool %q: %w", t.Name, err))
	}
	return data, nil
}

// mayCall refuses a call whose reply could depend on an effect that is queued and has not happened.
func (b *Branch) mayCall(tool string) error {
	var misuse error
	_ = b.record(func() {
		if len(b.effects) > 0 {
			misuse = fmt.Errorf("tool %q, after effect %q: %w", tool, b.effects[0].name, ErrCallAfterEffect)
		}
	})
	if err := b.disqualify(misuse); !b.isLive {
		return err
	}
	return b.live.stopped()
}

func callKey(name string, args []byte, volatile []string) string {
	return name + "(" + spellMasked(args, volatile) + ")"
}
