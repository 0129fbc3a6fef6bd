// Package decider has a request decided, in process or by a daemon, as a call or over a stream.
package decider

import (
	"context"

	"google.golang.org/protobuf/proto"

	"github.com/merge-arbiter/arbiterd/internal/arbiter"
	"github.com/merge-arbiter/arbiterd/internal/evidence"
	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

var limits = evidence.DefaultLimits()

// Decider gives the same answer by either method. Both report bad evidence as an *evidence.Error.
type Decider interface {
	call(ctx context.Context, req *pb.ArbitrateRequest) (*pb.Decision, error)
	// stream returns the last message's decisions, and how many messages were answered.
	stream(ctx context.Context, messages []*pb.ArbitrateStreamRequest) (last []*pb.Decision, answered int, err error)
}

// Call decides the request whole. An *evidence.Error means that the request is at fault.
func Call(ctx context.Context, d Decider, req *pb.ArbitrateRequest) (*pb.Decision, error) {
	if err := check(req); err != nil {
		return nil, err
	}
	return d.call(ctx, req)
}

// check refuses a request that would get no decision, even if a daemon would answer its plans.
func check(req *pb.ArbitrateRequest) error {
	if req.GetMergeNode() == "" {
		return evidence.CheckID("merge_node", "", &limits)
	}
	if size := proto.Size(req); size > limits.MessageBytes {
		return evidence.TooLarge("the request is %d bytes when encoded; the limit is %d (%d MiB)", size, limits.MessageBytes, limits.MessageBytes>>20)
	}
	return nil
}

// Stock is the rules of a daemon that has no settings. New fails only on defaults that its caller gives.
var Stock, _ = arbiter.New(nil, limits)

// InProcess decides by the Stock rules.
var InProcess Decider = local{}

type local struct{}

func (local) call(ctx context.Context, req *pb.ArbitrateRequest) (*pb.Decision, error) {
	return Stock.Arbitrate(ctx, req)
}

func (local) stream(ctx context.Context, messages []*pb.ArbitrateStreamRequest) (last []*pb.Decision, answered int, err error) {
	session := Stock.NewSession()
	for i, message := range messages {
		if last, err = session.Apply(ctx, message); err != nil {
			return nil, i, err
		}
	}
	return last, len(messages), nil
}
