package server

import (
	"context"
	"net/http"

	"google.golang.org/protobuf/proto"

	"github.com/merge-arbiter/arbiterd/internal/decisionlog"
	"github.com/merge-arbiter/arbiterd/internal/gateway"
	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

// inProcess is the method under which the refusals of a caller inside the daemon are logged.
const inProcess = "gateway"

// admitTurn checks that a token may use a workflow. It returns a context that carries the caller's name and trace
// to the logs, or else the HTTP status to refuse the turn with.
func (s *server) admitTurn(r *http.Request, token, workflow string) (context.Context, int, error) {
	ctx, err := s.identify(withHeadersAsMetadata(r, []string{"Bearer " + token}), inProcess)
	if err == nil {
		err = authorize(ctx, workflow)
	}
	if err = s.explain(ctx, inProcess, err); err != nil {
		return nil, httpStatus(err, http.Header{}), err
	}
	return ctx, http.StatusOK, nil
}

// inProcessSession is ArbitrateStream for a caller inside the daemon. Its decisions are counted, logged and
// replayed like any stream's. It is not safe for concurrent use.
type inProcessSession struct{ session *session }

func (s *server) openTurnSession() gateway.Session {
	ss := s.newSession()
	ss.isTurn = true
	ss.lease.Promote() // The turn was admitted as new work, and has paid for a model call since.
	return inProcessSession{ss}
}

// Apply takes one message, which must not change afterwards, and returns the decisions that it is owed. An error is final.
func (p inProcessSession) Apply(ctx context.Context, msg *pb.ArbitrateStreamRequest) ([]*pb.Decision, error) {
	ss := p.session
	defer func() { ss.lease.Set(ss.footprint()) }()
	size := proto.Size(msg)
	response, err := ss.answer(ctx, size, func() (*pb.ArbitrateStreamRequest, error) { return msg, reserveOn(ss.lease)(size) })
	return response.GetDecisions(), ss.server.explain(ctx, inProcess, err)
}

// Log writes the session's records, and the outcome of its turn on those with a decision.
func (p inProcessSession) Log(ctx context.Context, turn *decisionlog.Turn) error {
	for _, record := range p.session.unlogged {
		if len(record.Decisions) > 0 {
			record.Turn = turn
		}
		if err := p.session.log.Message(ctx, record); err != nil {
			return p.session.server.explain(ctx, inProcess, err)
		}
	}
	return nil
}

// Close gives the session's memory back.
func (p inProcessSession) Close() { p.session.close() }
