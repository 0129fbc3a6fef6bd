package server

import (
	"context"
	"sync"
	"time"

	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/encoding"
	protocodec "google.golang.org/grpc/encoding/proto"
	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/proto"

	"github.com/merge-arbiter/arbiterd/internal/memory"
	"github.com/merge-arbiter/arbiterd/internal/metrics"
)

// codec lets responses that are already encoded pass.
type codec struct{ encoding.CodecV2 }

func newCodec() codec { return codec{encoding.GetCodecV2(protocodec.Name)} }

func (c codec) Marshal(v any) (mem.BufferSlice, error) {
	if encoded, ok := v.(mem.BufferSlice); ok {
		return encoded, nil
	}
	return c.CodecV2.Marshal(v)
}

// send queues a response, after which the RPC's lease holds only keep bytes. grpc-go keeps a response for as
// long as the client leaves it unread, even after the handler returns, so all but the smallest get a lease of their own.
func (s *server) send(rpc grpc.ServerStream, response proto.Message, lease *memory.Lease, keep int) error {
	data, err := proto.Marshal(response)
	if err != nil {
		return err
	}
	lease.Set(keep)
	if mem.IsBelowBufferPoolingThreshold(cap(data)) {
		return rpc.SendMsg(mem.BufferSlice{mem.SliceBuffer(data)})
	}
	ctx := rpc.Context()
	queued := &queuedResponse{lease: s.budget.Lease()}
	queued.lease.Set(cap(data))
	queued.deadline = time.AfterFunc(s.TransferTimeout, func() {
		s.hangUp(ctx)
		queued.release.Do(queued.lease.Release)
	})
	err = rpc.SendMsg(mem.BufferSlice{mem.NewBuffer(&data, queued)})
	if ctx.Err() != nil {
		// The transport drops a response that crosses a cancellation without a word. The client is not to blame.
		queued.Put(nil)
	}
	return err
}

// queuedResponse poses as its buffer's pool, to hear when the transport is done with it.
type queuedResponse struct {
	mem.NopBufferPool
	lease    *memory.Lease
	deadline *time.Timer
	release  sync.Once
}

func (q *queuedResponse) Put(*[]byte) {
	q.deadline.Stop()
	q.release.Do(q.lease.Release)
}

// hangUp closes the connection of a client that does not read. Nothing less frees what is queued for it.
func (s *server) hangUp(ctx context.Context) {
	if conn := connectionOf(ctx); conn.Close() == nil {
		s.metrics.Refused(metrics.SlowClient)
		s.log.Warn("closed a connection that left a response unread for longer than --transfer-timeout", zap.Stringer("peer", conn.RemoteAddr()))
	}
}
