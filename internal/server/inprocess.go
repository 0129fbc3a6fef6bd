package server

import (
	"context"
	"net/http"

	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/proto"

	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

// inProcess is the method under which the refusals of a caller inside the daemon are logged.
const inProcess = "gateway"

// Admit checks that a token, given as "Bearer TOKEN", may use a workflow. The context that it returns
// carries the caller's name and trace to the logs. httpStatus gives the status for its error.
func (s *server) Admit(r *http.Request, authorization, workflow string) (context.Context, error) {
	ctx, err := s.identify(metadata.NewIncomingContext(r.Context(), metadata.MD{
		"authorization": {authorization}, "traceparent": r.Header["Traceparent"], "tracestate": r.Header["Tracestate"],
	}), inProcess)
	if err == nil {
		err = authorize(ctx, workflow)
	}
	return ctx, s.explain(ctx, inProcess, err)
}

// Session is ArbitrateStream for a caller inside the daemon. Its decisions are counted, logged and
// replayed like any stream's. It is not safe for concurrent use.
type Session struct{ session *session }

// OpenSession starts a session, which the caller must close.
func (s *server) OpenSession() *Session { return &Session{s.newSession()} }

// Apply takes one message, which must not change afterwards, and returns the decisions that it is owed. An error is final.
func (p *Session) Apply(ctx context.Context, msg *pb.ArbitrateStreamRequest) ([]*pb.Decision, error) {
	ss := p.session
	defer func() { ss.lease.Set(ss.footprint()) }()
	size := proto.Size(msg)
	response, err := ss.answer(ctx, size, func() (*pb.ArbitrateStreamRequest, error) { return msg, reserveOn(ss.lease)(size) })
	return response.GetDecisions(), ss.server.explain(ctx, inProcess, err)
}

// Close gives the session's memory back.
func (p *Session) Close() { p.session.close() }
