package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"google.golang.org/protobuf/proto"

	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
	worst "github.com/merge-arbiter/arbiterd/test/shapes"
)

// fairness shows that a typical call does not queue behind heavy ones. If it did, it would take about as long as they do.
func (b *bench) fairness(ctx context.Context) error {
	var servers fleet
	defer servers.stop()
	daemon, err := servers.start("", b.daemonAt(ctx))
	if err != nil {
		return err
	}
	light, errLight := b.grpcCall(ctx, daemon.address, commit)
	conn, errHeavy := dial(ctx, daemon.address)
	if err := errors.Join(errLight, errHeavy); err != nil {
		return err
	}
	shape := worst.All[slices.IndexFunc(worst.All, func(s worst.Shape) bool { return s.Name == "nested prefix reads" })]
	for _, size := range []int{shape.Size / 10, shape.Size} {
		msg := shape.Build(size)
		heavy := func() error { return sendAsCall(ctx, pb.NewArbiterServiceClient(conn), msg) }
		var lightTook, heavyTook series
		for range b.Rounds {
			var group sync.WaitGroup
			took, errs := make([]series, callers), make([]error, callers)
			for i := range callers {
				group.Go(func() { took[i], errs[i] = b.latencies(heavy) })
			}
			p99, err := b.p99(light)()
			group.Wait()
			if err := errors.Join(append(errs, err)...); err != nil {
				return err
			}
			lightTook, heavyTook = append(lightTook, p99), append(heavyTook, slices.Concat(took...).median())
		}
		b.report(fmt.Sprintf("A typical call's p99 beside %d callers of %.2f MB of %s, over their median", callers, float64(proto.Size(msg))/1e6, shape.Name),
			times(lightTook, heavyTook), lightTook.over(heavyTook), atMost(0.25))
	}
	return nil
}
