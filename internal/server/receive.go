package server

import (
	"compress/gzip"
	"context"
	"errors"
	"io"
	"os"

	"github.com/merge-arbiter/arbiterd/internal/arbiter"
	"github.com/merge-arbiter/arbiterd/internal/evidence"
	"github.com/merge-arbiter/arbiterd/internal/memory"
	"github.com/merge-arbiter/arbiterd/internal/server/wire"
)

const (
	// rpcBytes is what any open call or stream may cost: a full window, a stack and gRPC's own state.
	rpcBytes      = windowBytes + 16<<10
	inflaterBytes = 64 << 10

	// judgingFactor is the usual memory of the work on a message, as a multiple of its decoded size.
	judgingFactor = 3
)

// readBody reads a message that is size bytes long as sent, or -1 if that is unknown. The lease holds its capacity.
func readBody(source io.Reader, size int64, gzipped bool, limit int, lease *memory.Lease) ([]byte, error) {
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
	switch body, err := memory.ReadAll(lease, source, size, limit); {
	case errors.Is(err, memory.ErrTooLong):
		return nil, evidence.TooLarge("the message has more than the limit of %d bytes", limit)
	case err == nil, errors.Is(err, memory.ErrBusy), errors.Is(err, memory.ErrNeverFits):
		return body, err
	default:
		return nil, unreadable(err)
	}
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

// decodeBody decodes a message that readBody returned, and gives back the memory of its bytes.
func decodeBody[M any](ss *session, body []byte, decode func([]byte, *evidence.Limits, wire.Reserve) (M, error)) (M, error) {
	defer ss.lease.Shrink(cap(body))
	return decode(body, &ss.server.Limits, reserveOn(ss.lease))
}
