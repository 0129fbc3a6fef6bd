package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"google.golang.org/grpc"

	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

const (
	callers     = 16
	openStreams = 1000
	// throughputGoal is the share of the empty server's throughput to keep.
	throughputGoal = 0.8
	// allocationGrowthGoal is for ten times the input. Slices and buffers grow in steps, so linear work can exceed 10.
	allocationGrowthGoal = 15
)

func (b *bench) daemonAt(ctx context.Context) func(string) *exec.Cmd {
	return func(address string) *exec.Cmd {
		return exec.CommandContext(ctx, b.Daemon, "--listen", address, "--admin-listen", "127.0.0.1:0")
	}
}

func emptyAt(ctx context.Context) func(string) *exec.Cmd {
	return func(address string) *exec.Cmd { return exec.CommandContext(ctx, os.Args[0], "--serve-empty", address) }
}

func (b *bench) throughDaemon(ctx context.Context) error {
	for _, measure := range []func(context.Context, *fleet) error{b.throughput, b.latency, b.streamMemory} {
		var servers fleet
		err := measure(ctx, &servers)
		servers.stop()
		if err != nil {
			return err
		}
	}
	return nil
}

// pair starts the daemon and the empty server, and returns a call to each.
func (b *bench) pair(ctx context.Context, servers *fleet, daemonAddress, emptyAddress string) (daemon *process, calls [2]func() error, err error) {
	daemon, errDaemon := servers.start(daemonAddress, b.daemonAt(ctx))
	empty, errEmpty := servers.start(emptyAddress, emptyAt(ctx))
	if err := errors.Join(errDaemon, errEmpty); err != nil {
		return nil, calls, err
	}
	calls[0], errDaemon = b.grpcCall(ctx, daemon.address, commit)
	calls[1], errEmpty = b.grpcCall(ctx, empty.address, pb.Verdict_VERDICT_UNSPECIFIED)
	return daemon, calls, errors.Join(errDaemon, errEmpty)
}

func (b *bench) throughput(ctx context.Context, servers *fleet) error {
	daemon, calls, err := b.pair(ctx, servers, "", "")
	if err != nil {
		return err
	}
	opa, err := servers.start("", func(address string) *exec.Cmd {
		return b.opa(ctx, "run", "--server", "--skip-version-check", "--log-level=error", "--addr", address, b.Policy)
	})
	if err != nil {
		return err
	}
	opaCall, err := b.opaCall(ctx, opa.address)
	if err != nil {
		return err
	}
	if err := b.reportMemory("Resident memory, idle", daemon, "VmRSS", 35); err != nil {
		return err
	}
	figures, err := b.alternate(b.perSecond(calls[0]), b.perSecond(calls[1]), b.perSecond(opaCall))
	if err != nil {
		return err
	}
	for i, other := range []struct {
		name string
		goal float64
	}{{"the empty server's", throughputGoal}, {"OPA's", 5}} {
		b.report(fmt.Sprintf("Calls a second with %d callers, over %s", callers, other.name),
			rates(figures[0], figures[i+1]), figures[0].over(figures[i+1]), atLeast(other.goal))
	}
	return b.reportMemory("Resident memory, peak under that load", daemon, "VmHWM", 64)
}

func (b *bench) latency(ctx context.Context, servers *fleet) error {
	dir, err := os.MkdirTemp("", "bench")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	_, calls, err := b.pair(ctx, servers, "unix://"+filepath.Join(dir, "daemon"), "unix://"+filepath.Join(dir, "empty"))
	if err != nil {
		return err
	}
	figures, err := b.alternate(b.p99(calls[0]), b.p99(calls[1]))
	if err == nil {
		b.report("p99 latency with one caller on a Unix socket, over the empty server's", times(figures[0], figures[1]), figures[0].over(figures[1]), atMost(1.25))
	}
	return err
}

func (b *bench) streamMemory(ctx context.Context, servers *fleet) error {
	daemon, err := servers.start("", b.daemonAt(ctx))
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	msg := &pb.ArbitrateStreamRequest{Decide: []string{b.typical.MergeNode}, Nodes: b.typical.Nodes, Branches: b.typical.Branches,
		Checkpoints: b.typical.Checkpoints, Baselines: b.typical.Baselines, Policy: b.typical.Policy, Workflow: b.typical.Workflow}
	var conn *grpc.ClientConn
	for i := range openStreams {
		if i%50 == 0 {
			if conn, err = dial(ctx, daemon.address); err != nil {
				return err
			}
		}
		stream, err := pb.NewArbiterServiceClient(conn).ArbitrateStream(ctx)
		if err != nil {
			return err
		}
		if err := stream.Send(msg); err != nil {
			return err
		}
		if _, err := stream.Recv(); err != nil {
			return err
		}
	}
	return b.reportMemory(fmt.Sprintf("Resident memory, peak with %d streams open", openStreams), daemon, "VmHWM", 256)
}

func (b *bench) reportMemory(what string, p *process, field string, bound float64) error {
	mebibytes, err := p.memory(field)
	if err == nil {
		b.report(what, field, mebibytes, target{bound, true, " MiB"})
	}
	return err
}
