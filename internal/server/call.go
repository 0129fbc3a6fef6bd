package server

import (
	"context"
	"errors"
	"io"
	"time"

	"google.golang.org/grpc"

	"github.com/merge-arbiter/arbiterd/internal/arbiter"
	"github.com/merge-arbiter/arbiterd/internal/evidence"
	"github.com/merge-arbiter/arbiterd/internal/memory"
	"github.com/merge-arbiter/arbiterd/internal/server/wire"
	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

var callInfo = &grpc.UnaryServerInfo{FullMethod: pb.ArbiterService_Arbitrate_FullMethodName}

// transport is how a call's request arrives.
type transport struct {
	read   func(context.Context, *memory.Lease) ([]byte, error)
	decode func([]byte, *evidence.Limits, wire.Reserve) (*pb.ArbitrateRequest, error)
}

// serveCall is Arbitrate over any transport. The caller closes the session once the response is out of its hands.
func (ss *session) serveCall(ctx context.Context, via transport) (*pb.ArbitrateResponse, error) {
	response, err := ss.server.interceptCall(ctx, nil, callInfo, func(ctx context.Context, _ any) (_ any, err error) {
		ctx, span := ss.server.startSpan(ctx, callInfo.FullMethod)
		defer func() { endSpan(span, err) }()
		return ss.answerCall(ctx, via)
	})
	if err != nil {
		return nil, err
	}
	return response.(*pb.ArbitrateResponse), nil
}

func (ss *session) answerCall(ctx context.Context, via transport) (*pb.ArbitrateResponse, error) {
	if err := ss.lease.Grow(rpcBytes); err != nil {
		return nil, err
	}
	body, err := via.read(ctx, ss.lease)
	if err != nil {
		return nil, err
	}
	response, err := ss.decide(ctx, len(body), func() (_ *pb.ArbitrateStreamRequest, err error) {
		if ss.call, err = decodeBody(ss, body, via.decode); err != nil {
			return nil, err
		}
		return arbiter.AsMessage(ss.call), nil
	})
	if err != nil {
		return nil, err
	}
	return &pb.ArbitrateResponse{Decision: onlyDecision(response.Decisions), Terms: response.Terms}, nil
}

// onlyDecision returns a call's decision, or nil if the call has only plans or reports.
func onlyDecision(decisions []*pb.Decision) *pb.Decision {
	if len(decisions) == 0 {
		return nil
	}
	return decisions[0]
}

func (s *server) serveGRPCCall(_ any, rpc grpc.ServerStream) error {
	defer connectionOf(rpc.Context()).Use()()
	ss := s.newSession()
	defer ss.close()
	response, err := ss.serveCall(rpc.Context(), transport{s.readGRPCCall, wire.Call})
	if err != nil {
		return err
	}
	return s.send(rpc, response, ss.lease, 0)
}

func (s *server) readGRPCCall(ctx context.Context, lease *memory.Lease) ([]byte, error) {
	frames, err := openFrames(ctx)
	if err != nil {
		return nil, err
	}
	deadline := time.AfterFunc(s.TransferTimeout, func() { interrupter(ctx)(errSlowSender) })
	defer deadline.Stop()
	if err := frames.next(); errors.Is(err, io.EOF) {
		return nil, evidence.Invalid("", "the call has no request")
	} else if err != nil {
		return nil, err
	}
	body, err := frames.body(s.Limits.MessageBytes, lease)
	if err != nil {
		return nil, err
	}
	if err = frames.next(); errors.Is(err, io.EOF) {
		return body, nil
	} else if err == nil {
		err = evidence.Invalid("", "the call has more than one request; use ArbitrateStream")
	}
	return nil, err
}
