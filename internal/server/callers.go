package server

import (
	"context"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"

	"github.com/merge-arbiter/arbiterd/internal/metrics"
	"github.com/merge-arbiter/arbiterd/internal/server/secrets"
)

var errUnauthenticated = refuse(metrics.Unauthenticated, codes.Unauthenticated,
	`send a token that the daemon knows, as "authorization: Bearer TOKEN"`)

type grantKey struct{}

// identify checks the bearer token, and returns a context that holds its grant and the caller's trace.
// Health checks need no token, since load balancers have none.
func (s *server) identify(ctx context.Context, method string) (context.Context, error) {
	ctx = withCallersTrace(ctx)
	if s.tokens == nil || strings.HasPrefix(method, "/grpc.health.v1.Health/") {
		return ctx, nil
	}
	if values := metadata.ValueFromIncomingContext(ctx, "authorization"); len(values) == 1 {
		if grant, known := s.tokens.Grant(values[0]); known {
			return context.WithValue(ctx, grantKey{}, grant), nil
		}
	}
	return ctx, errUnauthenticated
}

// grantOf returns the grant of the caller's token. Without a token file it is the zero one, which allows everything.
func grantOf(ctx context.Context) secrets.Grant {
	grant, _ := ctx.Value(grantKey{}).(secrets.Grant)
	return grant
}

// authorize keeps a caller from picking a workflow with a laxer floor than its own.
func authorize(ctx context.Context, workflow string) error {
	grant := grantOf(ctx)
	if grant.Allows(workflow) {
		return nil
	}
	r := refuse(metrics.Forbidden, codes.PermissionDenied, "workflow: this token may use only "+strings.Join(grant.Workflows, ", "))
	r.field = "workflow"
	return r
}
