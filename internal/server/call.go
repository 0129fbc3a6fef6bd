package server

import (
	"context"
	"errors"
	"io"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	"github.com/merge-arbiter/arbiterd/internal/decisionlog"
	"github.com/merge-arbiter/arbiterd/internal/evidence"
	"github.com/merge-arbiter/arbiterd/internal/memory"
	"github.com/merge-arbiter/arbiterd/internal/metrics"
	"github.com/merge-arbiter/arbiterd/internal/server/wire"
	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

var callInfo = &grpc.UnaryServerInfo{FullMethod: pb.ArbiterService_Arbitrate_FullMethodName}

// transport is how a call's request arrives.
type transport struct {
	read func(context.Context, *memory.Lease) (*body, error)
	// decode returns a request that is valid until release is called.
	decode func([]byte, *evidence.Limits, wire.Reserve) (req *pb.ArbitrateRequest, release func(), err error)
}

// call is Arbitrate over any transport. The caller releases the lease once the response is out of its hands.
func (s *server) call(ctx context.Context, lease *memory.Lease, via transport) (*pb.ArbitrateResponse, error) {
	response, err := s.interceptCall(ctx, nil, callInfo, func(ctx context.Context, _ any) (_ any, err error) {
		ctx, span := s.startSpan(ctx, callInfo.FullMethod)
		defer func() { endSpan(span, err) }()
		return s.answerCall(ctx, lease, via)
	})
	if err != nil {
		return nil, err
	}
	return response.(*pb.ArbitrateResponse), nil
}

func (s *server) answerCall(ctx context.Context, lease *memory.Lease, via transport) (*pb.ArbitrateResponse, error) {
	if err := lease.Grow(rpcBytes); err != nil {
		return nil, err
	}
	body, err := via.read(ctx, lease)
	if err != nil {
		return nil, err
	}
	defer body.free()

	var c judgedCall
	release := func() {}
	defer func() { release() }()
	err = s.lanes.run(ctx, len(body.data), func() error {
		req, releaseRequest, err := via.decode(body.data, &s.Limits, reserveOn(lease))
		if body.free(); err != nil {
			return err
		}
		release = releaseRequest
		c, err = s.judgeCall(meterOn(ctx, lease), req)
		return err
	})
	if err != nil {
		return nil, err
	}
	if err := lease.Grow(proto.Size(c.decision)); err != nil {
		return nil, err
	}
	return &pb.ArbitrateResponse{Decision: c.decision, Terms: c.terms}, s.recordCall(ctx, c)
}

type judgedCall struct {
	req      *pb.ArbitrateRequest
	workflow workflow
	decision *pb.Decision
	terms    []*pb.Terms
	took     time.Duration
}

func (s *server) judgeCall(ctx context.Context, req *pb.ArbitrateRequest) (judgedCall, error) {
	if err := authorize(ctx, req.Workflow); err != nil {
		return judgedCall{}, err
	}
	workflow, start := s.workflow(req.Workflow), time.Now()
	response, err := workflow.rules.NewSession().Call(ctx, req)
	if err != nil {
		return judgedCall{}, err
	}
	if response.Decision != nil {
		response.Decision.DecisionId = newDecisionID()
	}
	return judgedCall{req, workflow, response.Decision, response.Terms, time.Since(start)}, nil
}

func (s *server) recordCall(ctx context.Context, c judgedCall) error {
	if c.decision == nil {
		return nil
	}
	from, decisions := originOf(ctx, c.req.Workflow, c.req.RunId), []*pb.Decision{c.decision}
	if s.decisionLog != nil {
		if err := s.decisionLog.Call(ctx, &decisionlog.Record{
			Header: from.header(), Request: c.req, Policy: c.workflow.rules.Policy(c.req.Policy), Floor: c.workflow.Floor, Decisions: decisions,
		}); err != nil {
			return err
		}
	}
	s.metrics.Spend(from.workflow, metrics.CostOfCall(c.req, c.decision))
	s.record(ctx, from, decisions, c.took, func(*pb.Decision) metrics.Answer { return metrics.AnswerToCall(c.req) })
	return nil
}

func (s *server) serveGRPCCall(_ any, rpc grpc.ServerStream) error {
	lease := s.budget.Lease()
	defer lease.Release()
	response, err := s.call(rpc.Context(), lease, transport{s.readGRPCCall, wire.Call})
	if err != nil {
		return err
	}
	return s.send(rpc, response, lease, 0)
}

func (s *server) readGRPCCall(ctx context.Context, lease *memory.Lease) (*body, error) {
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
	body.free()
	return nil, err
}
