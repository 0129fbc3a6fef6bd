package client

import "context"

type runIDKey struct{}

// WithRunID returns a context that makes [Client.Vote] and [Client.Ask] name a run in the daemon's logs and traces.
// For steps, set [RunOptions.ID].
func WithRunID(ctx context.Context, id string) context.Context {
	return context.WithValue(ctx, runIDKey{}, id)
}

func runIDOf(ctx context.Context) string {
	id, _ := ctx.Value(runIDKey{}).(string)
	return id
}

// streamContext returns the context for a new stream of the run. A stream outlives the call that opens it, so it takes
// that call's values, such as its trace and outgoing metadata, but not its deadline. The caller holds the link.
func (r *Run) streamContext(ctx context.Context) (context.Context, context.CancelFunc) {
	values := context.WithoutCancel(ctx)
	if r.firstCaller == nil {
		r.firstCaller = values
	}
	life, cancel := context.WithCancel(inherited{values, r.firstCaller})
	stop := context.AfterFunc(r.client.life, cancel)
	return life, func() { stop(); cancel() }
}

// inherited keeps a run in its trace when a call that has none opens a stream.
type inherited struct {
	context.Context
	earlier context.Context
}

func (c inherited) Value(key any) any {
	if value := c.Context.Value(key); value != nil {
		return value
	}
	return c.earlier.Value(key)
}
