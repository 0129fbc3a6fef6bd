package server

import (
	"context"
	"errors"
	"io"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	"github.com/merge-arbiter/arbiterd/internal/arbiter"
	"github.com/merge-arbiter/arbiterd/internal/metrics"
	"github.com/merge-arbiter/arbiterd/internal/server/decisionlog"
	"github.com/merge-arbiter/arbiterd/internal/server/memory"
	"github.com/merge-arbiter/arbiterd/internal/server/wire"
	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

// stream is one ArbitrateStream.
type stream struct {
	server    *server
	rpc       grpc.ServerStream
	frames    *frames
	interrupt context.CancelCauseFunc
	lease     *memory.Lease

	session       *arbiter.Session
	log           *decisionlog.Stream // nil without a decision log
	answers       metrics.Answers
	evidenceBytes int // its share of the gauge
}

func (s *server) serveStream(_ any, rpc grpc.ServerStream) error {
	defer s.streams.Add(-1)
	if s.streams.Add(1) > int64(s.MaxStreams) {
		return errTooManyStreams
	}
	lease := s.budget.Lease()
	defer lease.Release()
	if err := lease.Grow(rpcBytes); err != nil {
		return err
	}
	frames, err := openFrames(rpc.Context())
	if err != nil {
		return err
	}
	st := &stream{
		server: s, rpc: rpc, frames: frames, interrupt: interrupter(rpc.Context()), lease: lease,
		session: s.rules.NewSession(), answers: metrics.Answers{},
	}
	if s.decisionLog != nil {
		st.log = s.decisionLog.NewStream()
		defer st.log.End()
	}
	s.metrics.OpenStreams.Inc()
	defer s.metrics.OpenStreams.Dec()
	defer st.reportEvidence(0)

	for {
		if err := st.exchange(); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

// exchange answers one message.
func (st *stream) exchange() error {
	var msg *pb.ArbitrateStreamRequest
	if err := st.rpc.RecvMsg(directRead(func() (err error) {
		if err = st.await(); err == nil {
			msg, err = st.receive()
		}
		return err
	})); err != nil {
		return err
	}
	response, err := st.decide(msg)
	if err != nil {
		return err
	}
	return st.send(response)
}

// await waits for a message to begin. Only here does a shutdown end the stream.
func (st *stream) await() error {
	if st.server.draining.Err() != nil {
		return errShuttingDown
	}
	stopDrain := context.AfterFunc(st.server.draining, func() { st.interrupt(errShuttingDown) })
	idle := time.AfterFunc(st.server.StreamIdleTimeout, func() { st.interrupt(errIdle) })
	err := st.frames.next()
	switch wasIdle, drained := !idle.Stop(), !stopDrain(); {
	case drained:
		return errShuttingDown
	case wasIdle:
		return errIdle
	}
	return err
}

func (st *stream) receive() (*pb.ArbitrateStreamRequest, error) {
	s := st.server
	deadline := time.AfterFunc(s.TransferTimeout, func() { st.interrupt(errSlowSender) })
	body, err := st.frames.body(s.Limits.MessageBytes, st.lease)
	deadline.Stop()
	if err != nil {
		return nil, err
	}
	defer body.free()
	return wire.StreamMessage(body.data, &s.Limits, s.reserveOn(st.lease))
}

func (st *stream) decide(msg *pb.ArbitrateStreamRequest) (*pb.ArbitrateStreamResponse, error) {
	ctx, start := st.rpc.Context(), time.Now()
	decisions, err := st.session.Apply(ctx, msg)
	if err != nil {
		return nil, err
	}
	took := time.Since(start)
	st.lease.Promote()
	st.reportEvidence(st.session.EvidenceBytes())
	for _, decision := range decisions {
		decision.DecisionId = newDecisionID()
	}
	response := &pb.ArbitrateStreamResponse{Decisions: decisions}
	if err := st.lease.Grow(responseFactor * proto.Size(response)); err != nil {
		return nil, err
	}
	if st.log != nil {
		if err := st.log.Message(ctx, msg, st.session.Policy(), decisions); err != nil {
			return nil, err
		}
	}
	for _, decision := range decisions {
		st.server.record(ctx, st.session.Workflow(), decision, took/time.Duration(len(decisions)), st.answers.Repeats(decision))
	}
	return response, nil
}

func (st *stream) send(response *pb.ArbitrateStreamResponse) error {
	// Sending blocks once the client is a window behind.
	deadline := time.AfterFunc(st.server.TransferTimeout, func() { st.server.hangUp(st.rpc.Context()) })
	defer deadline.Stop()
	return st.server.send(st.rpc, response, st.lease, rpcBytes+st.session.Footprint())
}

func (st *stream) reportEvidence(bytes int) {
	st.server.metrics.EvidenceBytes.Add(float64(bytes - st.evidenceBytes))
	st.evidenceBytes = bytes
}
