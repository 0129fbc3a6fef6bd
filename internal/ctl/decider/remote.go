package decider

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/merge-arbiter/arbiterd/internal/dial"
	"github.com/merge-arbiter/arbiterd/internal/evidence"
	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

type remote struct {
	client pb.ArbiterServiceClient
	addr   string
}

// Remote returns a decider that asks the daemon at the other end of conn.
func Remote(conn *grpc.ClientConn) Decider {
	return remote{client: pb.NewArbiterServiceClient(conn), addr: conn.Target()}
}

func (r remote) call(ctx context.Context, req *pb.ArbitrateRequest) (*pb.Decision, error) {
	response, err := r.client.Arbitrate(ctx, req)
	if err != nil {
		return nil, r.translate(err)
	}
	return response.GetDecision(), nil
}

func (r remote) stream(ctx context.Context, messages []*pb.ArbitrateStreamRequest) (last []*pb.Decision, answered int, err error) {
	var sender sync.WaitGroup
	defer sender.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := r.client.ArbitrateStream(ctx)
	if err != nil {
		return nil, 0, r.translate(err)
	}
	// Sending runs ahead of the answers, to spare a round trip for each branch. Recv reports its failures.
	sender.Go(func() {
		for _, message := range messages {
			if stream.Send(message) != nil {
				return
			}
		}
		_ = stream.CloseSend()
	})
	for ; ; answered++ {
		response, err := stream.Recv()
		switch {
		case err == nil:
			last = response.GetDecisions()
		case !errors.Is(err, io.EOF):
			return nil, answered, r.translate(err)
		case answered != len(messages):
			return nil, answered, fmt.Errorf("%s answered %d of %d messages", r.addr, answered, len(messages))
		default:
			return last, answered, nil
		}
	}
}

// translate tells a fault of the request from a failure to ask.
func (r remote) translate(err error) error {
	answer := status.Convert(err)
	hint := ""
	switch answer.Code() {
	case codes.InvalidArgument:
		for _, detail := range answer.Details() {
			if bad, ok := detail.(*errdetails.BadRequest); ok && len(bad.GetFieldViolations()) > 0 {
				violation := bad.GetFieldViolations()[0]
				return &evidence.Error{Field: violation.GetField(), Cause: violation.GetDescription()}
			}
		}
		return &evidence.Error{Cause: answer.Message()}
	case codes.ResourceExhausted:
		if !dial.IsOverload(err) {
			return evidence.TooLarge("%s", answer.Message())
		}
	case codes.DeadlineExceeded:
		return fmt.Errorf("%s: %w", r.addr, context.DeadlineExceeded)
	case codes.Unauthenticated:
		hint = "; check --token-file"
	case codes.Unavailable:
		hint = "; is arbiterd running there, and do the --tls flags match its own?"
	}
	return fmt.Errorf("%s: %s: %s%s", r.addr, answer.Code(), answer.Message(), hint)
}
