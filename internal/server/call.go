package server

import (
	"context"
	"errors"
	"io"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	"github.com/merge-arbiter/arbiterd/internal/evidence"
	"github.com/merge-arbiter/arbiterd/internal/server/decisionlog"
	"github.com/merge-arbiter/arbiterd/internal/server/memory"
	"github.com/merge-arbiter/arbiterd/internal/server/wire"
	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

var callInfo = &grpc.UnaryServerInfo{FullMethod: pb.ArbiterService_Arbitrate_FullMethodName}

// receiver reads and decodes a call's request, which is valid until release is called.
type receiver func(context.Context, *memory.Lease) (req *pb.ArbitrateRequest, release func(), err error)

// call is Arbitrate over any transport. The caller releases the lease once the response is out of its hands.
func (s *server) call(ctx context.Context, lease *memory.Lease, receive receiver) (*pb.ArbitrateResponse, error) {
	response, err := s.interceptCall(ctx, nil, callInfo, func(ctx context.Context, _ any) (any, error) {
		if err := lease.Grow(rpcBytes); err != nil {
			return nil, err
		}
		req, release, err := receive(ctx, lease)
		if err != nil {
			return nil, err
		}
		defer release()
		return s.decide(ctx, lease, req)
	})
	if err != nil {
		return nil, err
	}
	return response.(*pb.ArbitrateResponse), nil
}

func (s *server) decide(ctx context.Context, lease *memory.Lease, req *pb.ArbitrateRequest) (*pb.ArbitrateResponse, error) {
	start := time.Now()
	rules := s.workflow(req.Workflow).rules
	decision, err := rules.Arbitrate(ctx, req)
	if err != nil {
		return nil, err
	}
	took := time.Since(start)
	decision.DecisionId = newDecisionID()
	if err := lease.Grow(responseFactor * proto.Size(decision)); err != nil {
		return nil, err
	}
	if s.decisionLog != nil {
		if err := s.decisionLog.Call(ctx, &decisionlog.Record{Request: req, Policy: rules.Policy(req.Policy), Decisions: []*pb.Decision{decision}}); err != nil {
			return nil, err
		}
	}
	s.record(ctx, req.Workflow, decision, took, false)
	return &pb.ArbitrateResponse{Decision: decision}, nil
}

func (s *server) serveGRPCCall(_ any, rpc grpc.ServerStream) error {
	lease := s.budget.Lease()
	defer lease.Release()
	response, err := s.call(rpc.Context(), lease, s.receiveGRPCCall)
	if err != nil {
		return err
	}
	return s.send(rpc, response, lease, 0)
}

func (s *server) receiveGRPCCall(ctx context.Context, lease *memory.Lease) (*pb.ArbitrateRequest, func(), error) {
	frames, err := openFrames(ctx)
	if err != nil {
		return nil, nil, err
	}
	deadline := time.AfterFunc(s.TransferTimeout, func() { interrupter(ctx)(errSlowSender) })
	defer deadline.Stop()
	if err := frames.next(); errors.Is(err, io.EOF) {
		return nil, nil, evidence.Invalid("", "the call has no request")
	} else if err != nil {
		return nil, nil, err
	}
	body, err := frames.body(s.Limits.MessageBytes, lease)
	if err != nil {
		return nil, nil, err
	}
	defer body.free()
	if err := frames.next(); err == nil {
		return nil, nil, evidence.Invalid("", "the call has more than one request; use ArbitrateStream")
	} else if !errors.Is(err, io.EOF) {
		return nil, nil, err
	}
	deadline.Stop()
	return wire.Call(body.data, &s.Limits, s.reserveOn(lease))
}
