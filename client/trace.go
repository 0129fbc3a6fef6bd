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
