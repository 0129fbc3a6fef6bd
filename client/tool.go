package client

import (
	"context"
	"fmt"
)

// Tool is a function that reads the world and changes nothing. For one that does, see [Effect].
type Tool[Args, Reply any] struct {
	// Name must differ from that of any other tool.
	Name string
	Func func(context.Context, Args) (Reply, error)
	// Volatile names JSON fields, at any depth of the arguments or the reply, that differ between
	// honest calls: timestamps, request ids. The branch sees them, and the arbiter does not.
	Volatile []string
	// Memoize calls Func once for the same arguments in a step, so that all its branches see
	// one world. Errors are not kept. Leave it off for a tool that a branch polls.
	Memoize bool
}

// Call calls the tool, and records the question and the reply or error as an observation.
func (t Tool[Args, Reply]) Call(ctx context.Context, b *Branch, args Args) (Reply, error) {
	var none Reply
	question, err := freeze(args)
	if err != nil {
		return none, b.spoil(fmt.Errorf("arguments of tool %q: %w", t.Name, err))
	}
	observe, err := b.ask(callKey(t.Name, question, t.Volatile))
	if err != nil {
		return none, err
	}
	seen := digest("panic")
	defer func() { observe(seen) }()

	call := func() ([]byte, error) { return t.invoke(ctx, b, question) }
	var reply []byte
	if t.Memoize {
		reply, err = remember(ctx, b, "tool "+callKey(t.Name, question, nil), call)
	} else {
		reply, err = call()
	}
	if err != nil {
		seen = digest("error", err.Error())
		return none, err
	}
	seen = digest(canonical(reply, t.Volatile))
	return thaw[Reply](reply)
}

// Key returns the observation key of a call, for [Step.Require].
func (t Tool[Args, Reply]) Key(args Args) string {
	question, _ := freeze(args) // arguments that cannot be encoded give a key that no call has
	return fit(callKey(t.Name, question, t.Volatile), maxKeyBytes)
}

func (t Tool[Args, Reply]) invoke(ctx context.Context, b *Branch, question []byte) ([]byte, error) {
	args, err := thaw[Args](question)
	if err != nil {
		return nil, err
	}
	reply, err := t.Func(ctx, args)
	if err != nil {
		return nil, err
	}
	data, err := freeze(reply)
	if err != nil {
		return nil, b.spoil(fmt.Errorf("reply of tool %q: %w", t.Name, err))
	}
	return data, nil
}

func callKey(name string, args []byte, volatile []string) string {
	return name + "(" + canonical(args, volatile) + ")"
}
