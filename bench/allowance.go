package main

import (
	"context"
	"errors"
	"fmt"
	"math"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
	worst "github.com/merge-arbiter/arbiterd/test/shapes"
)

// Valid evidence may cost this much, and as much again for each megabyte of it.
const (
	allowedSeconds   = 1
	allowedMebibytes = 64
)

// allowance sends the worst shape of each rule to a daemon of its own, so that the process's totals are that shape's cost.
func (b *bench) allowance(ctx context.Context) error {
	for _, shape := range worst.All {
		var seconds, mebibytes, megabytes, share float64
		// A tenth of the size shows the fixed part of the allowance, which the full size would hide.
		for _, size := range []int{shape.Size / 10, shape.Size} {
			msg := shape.Build(size)
			for _, send := range []func(context.Context, pb.ArbiterServiceClient, *worst.Message) error{sendAsCall, sendOnStream} {
				s, m, err := b.costOf(ctx, func(c pb.ArbiterServiceClient) error { return send(ctx, c, msg) })
				if err != nil {
					return fmt.Errorf("%s, size %d: %w", shape.Name, size, err)
				}
				sent := float64(proto.Size(msg)) / 1e6
				if used := max(s/allowedSeconds, m/allowedMebibytes) / (1 + sent); used > share {
					seconds, mebibytes, megabytes, share = s, m, sent, used
				}
			}
		}
		b.report("Share of the allowance: "+shape.Name, fmt.Sprintf("%.2f s and %.0f MiB for %.2f MB", seconds, mebibytes, megabytes), share, atMost(1))
	}
	return nil
}

// costOf returns the processor time and the peak memory of a daemon that starts and does this one thing.
func (b *bench) costOf(ctx context.Context, use func(pb.ArbiterServiceClient) error) (seconds, mebibytes float64, err error) {
	var servers fleet
	defer servers.stop()
	daemon, err := servers.start("", b.daemonAt(ctx))
	if err != nil {
		return 0, 0, err
	}
	conn, err := dial(ctx, daemon.address)
	if err != nil {
		return 0, 0, err
	}
	defer conn.Close()
	if err := use(pb.NewArbiterServiceClient(conn)); err != nil {
		return 0, 0, err
	}
	cpu, errCPU := daemon.cpu()
	mebibytes, errMemory := daemon.memory("VmHWM")
	return cpu.Seconds(), mebibytes, errors.Join(errCPU, errMemory)
}

var anySize = grpc.MaxCallRecvMsgSize(math.MaxInt32)

func sendAsCall(ctx context.Context, c pb.ArbiterServiceClient, msg *worst.Message) error {
	_, err := c.Arbitrate(ctx, &pb.ArbitrateRequest{
		MergeNode: msg.Nodes[len(msg.Nodes)-1].Id, Nodes: msg.Nodes, Branches: msg.Branches,
		Checkpoints: msg.Checkpoints, Baselines: msg.Baselines, Policy: msg.Policy, Explain: msg.Explain,
	}, anySize)
	return err
}

func sendOnStream(ctx context.Context, c pb.ArbiterServiceClient, msg *worst.Message) error {
	stream, err := c.ArbitrateStream(ctx, anySize)
	if err != nil {
		return err
	}
	_ = stream.Send(msg) // Recv gives the cause.
	_, err = stream.Recv()
	return err
}
