package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/encoding"
	"google.golang.org/grpc/mem"

	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

func dial(ctx context.Context, address string) (*grpc.ClientConn, error) {
	conn, err := grpc.NewClient(address, grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err == nil {
		context.AfterFunc(ctx, func() { _ = conn.Close() })
	}
	return conn, err
}

// encodedCodec sends bytes that were encoded once, so that the callers leave the cores to the server.
type encodedCodec struct{ encoding.CodecV2 }

func (encodedCodec) Marshal(v any) (mem.BufferSlice, error) {
	return mem.BufferSlice{mem.SliceBuffer(v.([]byte))}, nil
}

func (b *bench) grpcCall(ctx context.Context, address string, want pb.Verdict) (func() error, error) {
	conn, err := dial(ctx, address)
	codec := grpc.ForceCodecV2(encodedCodec{encoding.GetCodecV2("proto")})
	return func() error {
		var response pb.ArbitrateResponse
		err := conn.Invoke(ctx, pb.ArbiterService_Arbitrate_FullMethodName, b.encoded, &response, codec)
		if got := response.GetDecision().GetVerdict(); err == nil && got != want {
			return fmt.Errorf("got %v, want %v", got, want)
		}
		return err
	}, err
}

// latencies calls again and again for one turn.
func (b *bench) latencies(call func() error) (series, error) {
	var took series
	for end := time.Now().Add(b.Turn); len(took) == 0 || time.Now().Before(end); {
		start := time.Now()
		if err := call(); err != nil {
			return nil, err
		}
		took = append(took, float64(time.Since(start)))
	}
	return took, nil
}

func (b *bench) p99(call func() error) func() (float64, error) {
	return func() (float64, error) {
		took, err := b.latencies(call)
		if err != nil {
			return 0, err
		}
		slices.Sort(took)
		return took[len(took)*99/100], nil
	}
}

func (b *bench) perSecond(call func() error) func() (float64, error) {
	return func() (float64, error) {
		var group sync.WaitGroup
		took, errs := make([]series, callers), make([]error, callers)
		start := time.Now()
		for i := range callers {
			group.Go(func() { took[i], errs[i] = b.latencies(call) })
		}
		group.Wait()
		elapsed := time.Since(start)
		return float64(len(slices.Concat(took...))) / elapsed.Seconds(), errors.Join(errs...)
	}
}
