package main

import (
	"context"
	"fmt"
	"runtime"
	"time"

	"google.golang.org/protobuf/proto"

	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

// timed returns a side that repeats the work for a while, and gives the mean nanoseconds, garbage collection included.
func (b *bench) timed(work func() error) func() (float64, error) {
	return func() (float64, error) {
		runtime.GC()
		start, done := time.Now(), 0
		for batch := 1; time.Since(start) < b.Turn/5; batch += batch/4 + 1 {
			for range batch {
				if err := work(); err != nil {
					return 0, err
				}
			}
			done += batch
		}
		return float64(time.Since(start)) / float64(done), nil
	}
}

func (b *bench) deciding(ctx context.Context, req *pb.ArbitrateRequest, want pb.Verdict) func() error {
	return func() error {
		decision, err := b.arbiter.Arbitrate(ctx, req)
		if err == nil && decision.Verdict != want {
			return fmt.Errorf("got %v, want %v", decision.Verdict, want)
		}
		return err
	}
}

func (b *bench) inProcess(ctx context.Context) error {
	figures, err := b.alternate(
		b.timed(b.deciding(ctx, b.typical, commit)),
		b.timed(func() error { return proto.Unmarshal(b.encoded, &pb.ArbitrateRequest{}) }),
		func() (float64, error) { return b.opaEvaluation(ctx) },
	)
	if err != nil {
		return err
	}
	decide, unmarshal, opa := figures[0], figures[1], figures[2]
	b.report("Time to validate and decide, over `proto.Unmarshal`'s", times(decide, unmarshal), decide.over(unmarshal), atMost(1))
	b.report("OPA's time to evaluate, over the arbiter's", times(opa, decide), opa.over(decide), atLeast(20))
	return nil
}

func (b *bench) growth(ctx context.Context) error {
	for _, s := range shapes {
		// Both sizes are alive throughout, so the collector has the same heap to mark on either side.
		small, large := b.deciding(ctx, s.build(s.small), s.want), b.deciding(ctx, s.build(10*s.small), s.want)
		figures, err := b.alternate(b.timed(large), b.timed(small))
		if err != nil {
			return fmt.Errorf("%s: %w", s.name, err)
		}
		what := fmt.Sprintf("%d over %d %s", 10*s.small, s.small, s.name)
		b.report(what+": time", times(figures[0], figures[1]), figures[0].over(figures[1]), atMost(20))

		if figures, err = b.alternate(allocated(large), allocated(small)); err != nil {
			return err
		}
		b.report(what+": memory", fmt.Sprintf("%.0f kB against %.0f kB", figures[0].median()/1e3, figures[1].median()/1e3),
			figures[0].over(figures[1]), atMost(allocationGrowthGoal))
	}
	return nil
}

// allocated returns a side that gives the bytes that the work allocates, with no memory to reuse.
func allocated(work func() error) func() (float64, error) {
	return func() (float64, error) {
		runtime.GC()
		runtime.GC() // It takes two to empty a sync.Pool.
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		err := work()
		runtime.ReadMemStats(&after)
		return float64(after.TotalAlloc - before.TotalAlloc), err
	}
}
