package server

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"time"

	"go.uber.org/zap"
	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/protoadapt"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/merge-arbiter/arbiterd/internal/decisionlog"
	"github.com/merge-arbiter/arbiterd/internal/evidence"
	"github.com/merge-arbiter/arbiterd/internal/memory"
	"github.com/merge-arbiter/arbiterd/internal/metrics"
)

// refusal is the daemon's own choice to end a call or a stream.
type refusal struct {
	reason metrics.Reason
	status *status.Status
	field  string
}

func (r *refusal) Error() string              { return r.status.Message() }
func (r *refusal) GRPCStatus() *status.Status { return r.status }

func refuse(reason metrics.Reason, code codes.Code, message string, details ...protoadapt.MessageV1) *refusal {
	st := status.New(code, message)
	if detailed, err := st.WithDetails(details...); err == nil {
		st = detailed
	}
	return &refusal{reason: reason, status: st}
}

// retryLater tells an overload, which passes, from a size that will never fit. Both are RESOURCE_EXHAUSTED.
var retryLater = &errdetails.RetryInfo{RetryDelay: durationpb.New(time.Second)}

var (
	errOverloaded       = refuse(metrics.Overloaded, codes.ResourceExhausted, "the daemon's memory budget is in use; try again", retryLater)
	errOverBudget       = refuse(metrics.TooLarge, codes.ResourceExhausted, "this evidence needs more memory than the daemon's --memory-budget allows")
	errTooManyStreams   = refuse(metrics.TooManyStreams, codes.ResourceExhausted, "the daemon has as many open streams as --max-streams allows; try again", retryLater)
	errTooManyOtherRPCs = refuse(metrics.TooManyStreams, codes.ResourceExhausted, "too many health and reflection calls are open; try again", retryLater)
	errIdle             = refuse(metrics.Idle, codes.Unavailable, "the stream was idle for longer than --stream-idle-timeout; open another and send the evidence again")
	errSlowSender       = refuse(metrics.SlowClient, codes.DeadlineExceeded, "the message did not arrive whole within --transfer-timeout")
	errShuttingDown     = refuse(metrics.ShuttingDown, codes.Unavailable, "the daemon is shutting down; open another stream and send the evidence again")
	errInternal         = refuse(metrics.Internal, codes.Internal, "internal error; see the daemon's log")
)

// explain turns a handler's error into what the client sees, and counts and logs it if it is a refusal.
func (s *server) explain(ctx context.Context, method string, err error) error {
	if err == nil {
		return nil
	}
	if _, refused := errors.AsType[*refusal](err); !refused && ctx.Err() != nil {
		// The client left or ran out of time, or the daemon interrupted a read. The rest follows from that.
		if err = context.Cause(ctx); errors.Is(err, ctx.Err()) {
			return status.FromContextError(err).Err()
		}
	}
	r := asRefusal(err)
	if r == nil {
		if _, isStatus := status.FromError(err); isStatus {
			return err
		}
		s.log.Error("internal error", zap.String("method", method), zap.Error(err))
		r = errInternal
	}
	s.metrics.Refused(r.reason)
	// The message is left out: one about JSON can quote a value.
	if line := s.log.Check(zap.InfoLevel, "refused"); line != nil {
		line.Write(zap.String("method", method), zap.String("reason", string(r.reason)), optional("field", r.field),
			optional("caller", grantOf(ctx).Name), optional("trace_id", traceID(ctx)))
	}
	return r
}

func asRefusal(err error) *refusal {
	switch {
	case errors.Is(err, memory.ErrBusy):
		return errOverloaded
	case errors.Is(err, memory.ErrNeverFits):
		return errOverBudget
	case errors.Is(err, decisionlog.ErrClosed):
		return errShuttingDown
	}
	bad, ok := errors.AsType[*evidence.Error](err)
	if !ok {
		r, _ := errors.AsType[*refusal](err)
		return r
	}
	if bad.TooLarge {
		return refuse(metrics.TooLarge, codes.ResourceExhausted, bad.Error())
	}
	r := refuse(metrics.Invalid, codes.InvalidArgument, bad.Error(), &errdetails.BadRequest{
		FieldViolations: []*errdetails.BadRequest_FieldViolation{{Field: bad.Field, Description: bad.Cause}},
	})
	r.field = bad.Field
	return r
}

// recovered logs a panic and keeps its stack from the client.
func (s *server) recovered(cause any) error {
	// Only the runtime's own panics are sure to quote no evidence.
	text := fmt.Sprintf("%T", cause)
	if err, ok := cause.(runtime.Error); ok {
		text = err.Error()
	}
	s.log.Error("panic", zap.String("cause", text), zap.Stack("stack"))
	return errInternal
}
