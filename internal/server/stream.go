package server

import (
	"context"
	"errors"
	"io"
	"time"

	"google.golang.org/grpc"

	"github.com/merge-arbiter/arbiterd/internal/server/wire"
	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

// stream carries a session over ArbitrateStream.
type stream struct {
	*session
	rpc       grpc.ServerStream
	frames    *frames
	interrupt context.CancelCauseFunc
}

func (s *server) serveStream(_ any, rpc grpc.ServerStream) error {
	defer connectionOf(rpc.Context()).Use()()
	defer s.streams.Add(-1)
	if s.streams.Add(1) > int64(s.MaxStreams) {
		return errTooManyStreams
	}
	frames, err := openFrames(rpc.Context())
	if err != nil {
		return err
	}
	st := &stream{session: s.newSession(), rpc: rpc, frames: frames, interrupt: interrupter(rpc.Context())}
	defer st.close()
	if err := st.lease.Grow(rpcBytes); err != nil {
		return err
	}
	s.metrics.OpenStreams.Inc()
	defer s.metrics.OpenStreams.Dec()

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
	var body []byte
	if err := st.rpc.RecvMsg(directRead(func() (err error) {
		if err = st.await(); err == nil {
			body, err = st.read()
		}
		return err
	})); err != nil {
		return err
	}
	response, err := st.answer(st.rpc.Context(), len(body), func() (*pb.ArbitrateStreamRequest, error) {
		return decodeBody(st.session, body, wire.StreamMessage)
	})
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

func (st *stream) read() ([]byte, error) {
	deadline := time.AfterFunc(st.server.TransferTimeout, func() { st.interrupt(errSlowSender) })
	defer deadline.Stop()
	return st.frames.body(st.server.Limits.MessageBytes, st.lease)
}

func (st *stream) send(response *pb.ArbitrateStreamResponse) error {
	// Sending blocks once the client is a window behind.
	deadline := time.AfterFunc(st.server.TransferTimeout, func() { st.server.hangUp(st.rpc.Context()) })
	defer deadline.Stop()
	return st.server.send(st.rpc, response, st.lease, rpcBytes+st.footprint())
}
