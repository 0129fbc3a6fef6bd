package gateway

import (
	"context"
	"io"
	"net/http/httptrace"
	"sync"
	"sync/atomic"

	"github.com/merge-arbiter/arbiterd/internal/memory"
)

// bufferStep is the difference in size between the buffers of one pool and those of the next.
const bufferStep = 16 << 10

// buffers are for the bodies of usual requests. To clear and collect one each time would be a tenth of a turn's work.
var buffers [8]sync.Pool

// requestBuffer is a pooled buffer, or none.
type requestBuffer struct {
	bytes *[]byte
	// writers counts the calls to models that have a connection and have not yet sent all of the buffer.
	writers atomic.Int32
}

// read is memory.ReadAll.
func (b *requestBuffer) read(account memory.Account, body io.Reader, size int64, limit int) ([]byte, error) {
	pool := int(size / bufferStep)
	if size < bufferStep/2 || size > int64(limit) || pool >= len(buffers) {
		return memory.ReadAll(account, body, size, limit)
	}
	room := (pool + 1) * bufferStep
	if err := account.Grow(room); err != nil {
		return nil, err
	}
	if b.bytes, _ = buffers[pool].Get().(*[]byte); b.bytes == nil {
		b.bytes = new(make([]byte, room))
	}
	n, err := io.ReadFull(body, (*b.bytes)[:size])
	return (*b.bytes)[:n:n], err
}

// lend returns the context for a call that sends the buffer. A transport may go on writing after the call has returned.
func (b *requestBuffer) lend(ctx context.Context) context.Context {
	return httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		GotConn:      func(httptrace.GotConnInfo) { b.writers.Add(1) },
		WroteRequest: func(httptrace.WroteRequestInfo) { b.writers.Add(-1) },
	})
}

// recycle gives the buffer to a later request, unless it is still being sent. Nothing may use it afterwards.
func (b *requestBuffer) recycle() {
	if b.bytes != nil && b.writers.Load() == 0 {
		buffers[len(*b.bytes)/bufferStep-1].Put(b.bytes)
	}
}
