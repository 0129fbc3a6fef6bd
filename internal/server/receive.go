package server

import (
	"compress/gzip"
	"context"
	"errors"
	"io"
	"os"
	"sync"

	"github.com/merge-arbiter/arbiterd/internal/arbiter"
	"github.com/merge-arbiter/arbiterd/internal/evidence"
	"github.com/merge-arbiter/arbiterd/internal/memory"
	"github.com/merge-arbiter/arbiterd/internal/server/wire"
)

const (
	// rpcBytes is what any open call or stream may cost: a full window, a stack and gRPC's own state.
	rpcBytes = windowBytes + 16<<10
	// smallBodyBytes fits most messages.
	smallBodyBytes = 32 << 10
	inflaterBytes  = 64 << 10

	// judgingFactor is the usual memory of the work on a message, as a multiple of its decoded size.
	judgingFactor = 3
)

var smallBodies = sync.Pool{New: func() any { return new([smallBodyBytes]byte) }}

// body is a message's bytes, paid for by a lease.
type body struct {
	data  []byte
	small *[smallBodyBytes]byte
	lease *memory.Lease
}

// readBody reads a message that is size bytes long as sent, or -1 if that is unknown. It reserves memory
// as bytes arrive, so a client gains nothing by announcing more than it sends.
func readBody(source io.Reader, size int64, gzipped bool, limit int, lease *memory.Lease) (*body, error) {
	if size > int64(limit) {
		return nil, evidence.TooLarge("the message has %d bytes; the limit is %d", size, limit)
	}
	if gzipped {
		if err := lease.Grow(inflaterBytes); err != nil {
			return nil, err
		}
		defer lease.Shrink(inflaterBytes)
		inflater, err := gzip.NewReader(source)
		if err != nil {
			return nil, unreadable(err)
		}
		source, size = inflater, -1
	}
	if size < 0 {
		size = int64(limit)
	}
	if err := lease.Grow(smallBodyBytes); err != nil {
		return nil, err
	}
	b := &body{small: smallBodies.Get().(*[smallBodyBytes]byte), lease: lease}
	b.data = b.small[:0]
	if err := b.fill(source, int(size)); err != nil {
		b.free()
		return nil, err
	}
	return b, nil
}

func (b *body) fill(source io.Reader, limit int) error {
	for {
		if len(b.data) == cap(b.data) {
			// One byte to spare shows whether the message goes on past the limit.
			size := 4 * cap(b.data)
			if size >= limit {
				size = limit + 1
			}
			if err := b.lease.Grow(size); err != nil {
				return err
			}
			b.lease.Shrink(cap(b.data))
			b.data = append(make([]byte, 0, size), b.data...)
		}
		n, err := source.Read(b.data[len(b.data):cap(b.data)])
		b.data = b.data[:len(b.data)+n]
		switch {
		case len(b.data) > limit:
			return evidence.TooLarge("the message has more than the limit of %d bytes", limit)
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return unreadable(err)
		}
	}
}

// free may be called more than once.
func (b *body) free() {
	if b.lease == nil {
		return
	}
	b.lease.Shrink(cap(b.data))
	smallBodies.Put(b.small)
	*b = body{}
}

func unreadable(err error) error {
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return errSlowSender
	}
	return evidence.Invalid("", "the message is cut short or wrongly compressed: %v", err)
}

// reserveOn pays for a message as decoded, and for the work on it.
func reserveOn(lease *memory.Lease) wire.Reserve {
	return func(decoded int) error { return lease.Grow((1 + judgingFactor) * decoded) }
}

// meterOn pays for work that outgrows what reserveOn set aside, and stops it if the budget cannot.
func meterOn(ctx context.Context, lease *memory.Lease) context.Context {
	return arbiter.WithMeter(ctx, func(held int) error { return lease.Cover(rpcBytes + held) })
}
