package server

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"google.golang.org/grpc"
	"google.golang.org/grpc/encoding"
	"google.golang.org/grpc/mem"

	"github.com/merge-arbiter/arbiterd/internal/evidence"
	"github.com/merge-arbiter/arbiterd/internal/memory"
)

// transportStream is the part of grpc-go's stream that yields raw bytes.
//
// RecvMsg buffers and inflates a whole message before any of our code sees it, so a hundred clients
// could make the daemon hold a hundred times the message limit. Reading here lets the budget pay for
// each piece before the client is allowed to send it. No promised API allows that: codecs, interceptors
// and stats handlers all run after the buffering. grpc-go does not promise these methods: if an
// upgrade changes them, every call fails in openFrames, and so does every test.
type transportStream interface {
	ReadMessageHeader(header []byte) error
	Read(n int) (mem.BufferSlice, error)
	RecvCompress() string
	SetSendCompress(name string) error
}

// maxReadBytes bounds what the transport buffers for one read.
const maxReadBytes = 256 << 10

// frames reads gRPC's length-prefixed messages. As an io.Reader it yields the current one.
type frames struct {
	stream     transportStream
	header     [5]byte
	compressed bool
	left       int
}

func openFrames(ctx context.Context) (*frames, error) {
	raw := grpc.ServerTransportStreamFromContext(ctx)
	stream, ok := raw.(transportStream)
	if !ok {
		return nil, fmt.Errorf("cannot read raw messages from %T", raw)
	}
	f := &frames{stream: stream}
	if stream.RecvCompress() == "" {
		return f, nil
	}
	// Responses are small, and a compressor takes a megabyte that the budget cannot see.
	return f, stream.SetSendCompress(encoding.Identity)
}

// next waits for a message to begin. It returns io.EOF if the client has no more.
func (f *frames) next() error {
	if err := f.stream.ReadMessageHeader(f.header[:]); errors.Is(err, io.ErrUnexpectedEOF) {
		return unreadable(err)
	} else if err != nil {
		return err
	}
	f.compressed, f.left = f.header[0] != 0, int(binary.BigEndian.Uint32(f.header[1:]))
	if f.header[0] > 1 || f.compressed && f.stream.RecvCompress() != "gzip" {
		return evidence.Invalid("", "the message's compressed flag does not fit its grpc-encoding")
	}
	return nil
}

func (f *frames) Read(into []byte) (int, error) {
	if f.left == 0 {
		return 0, io.EOF
	}
	data, err := f.stream.Read(min(len(into), f.left, maxReadBytes))
	if errors.Is(err, io.EOF) {
		return 0, io.ErrUnexpectedEOF
	} else if err != nil {
		return 0, err
	}
	defer data.Free()
	f.left -= data.Len()
	return data.CopyTo(into), nil
}

// body reads the message that next found.
func (f *frames) body(limit int, lease *memory.Lease) ([]byte, error) {
	return readBody(f, int64(f.left), f.compressed, limit, lease)
}

// directRead is passed to RecvMsg in place of a message, so that the interceptors see each read.
type directRead func() error

type directReader struct{ grpc.ServerStream }

func (r directReader) RecvMsg(into any) error {
	if read, ok := into.(directRead); ok {
		return read()
	}
	return r.ServerStream.RecvMsg(into)
}

func allowDirectReads(service any, stream grpc.ServerStream, _ *grpc.StreamServerInfo, handler grpc.StreamHandler) error {
	return handler(service, directReader{stream})
}
