package gateway

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/merge-arbiter/arbiterd/internal/config"
	"github.com/merge-arbiter/arbiterd/internal/gateway/protocol"
	"github.com/merge-arbiter/arbiterd/internal/gateway/tools"
	"github.com/merge-arbiter/arbiterd/internal/metrics"
)

// sample is one call to a model, and what came of it.
type sample struct {
	witness *config.Witness // nil for the first
	took    time.Duration
	// failure is set if the model gave no answer that can be read.
	failure *failure
	reply   protocol.Reply

	// These are the reply as it came: a body, or a stream's events that the agent does not have yet.
	status int
	header http.Header
	body   []byte
	events []protocol.Event
	stream protocol.Stream // nil for a body
	// spoke is true once some of its text has gone to the agent.
	spoke bool

	// The vote sets these. A sample has a ballot unless its branch failed.
	branch string
	ballot *tools.Ballot
}

type failure struct {
	cause metrics.UpstreamCause
	err   error
}

func (s *sample) fail(cause metrics.UpstreamCause, err error) { s.failure = &failure{cause, err} }

// failToRead records a transfer that broke off, or that the gateway had no room for.
func (s *sample) failToRead(ctx context.Context, err error) {
	switch {
	case errors.Is(err, errTooLong):
		s.fail(metrics.TooLong, errors.New("the reply is longer than --gateway-reply-bytes"))
	case noMemory(err) != nil:
		s.fail(metrics.TooLong, err)
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		s.fail(metrics.TimedOut, errors.New("no reply came within --gateway-sample-timeout"))
	default:
		s.fail(metrics.Unreachable, err)
	}
}

// statusFailure returns nil for a status that comes with a reply.
func statusFailure(status int) *failure {
	cause := metrics.ServerError
	switch {
	case status/100 == 2:
		return nil
	case status < http.StatusBadRequest:
		return &failure{metrics.Redirected, fmt.Errorf("the status is %d, and the gateway follows no redirect", status)}
	case status == http.StatusTooManyRequests:
		cause = metrics.RateLimited
	case status < http.StatusInternalServerError:
		cause = metrics.ClientError
	}
	return &failure{cause, fmt.Errorf("the status is %d", status)}
}
