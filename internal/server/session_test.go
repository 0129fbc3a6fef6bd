package server

import (
	"runtime"
	"testing"

	"go.uber.org/zap"
	"google.golang.org/protobuf/proto"

	"github.com/merge-arbiter/arbiterd/internal/evidence"
	"github.com/merge-arbiter/arbiterd/internal/server/wire"
	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
	"github.com/merge-arbiter/arbiterd/test/shapes"
)

func liveHeap() int64 {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestTheBudgetCoversWhatEachRulesWorstShapeHolds(t *testing.T) {
	s, err := newServer(Config{Limits: evidence.DefaultLimits(), MemoryBudget: 2 << 30}, zap.NewNop())
	if err != nil {
		t.Fatal(err)
	}
	for _, shape := range shapes.All {
		data, err := proto.Marshal(shape.Build(shape.Size / 10))
		if err != nil {
			t.Fatal(err)
		}
		before, ss := liveHeap(), s.newSession()
		response, err := ss.answer(t.Context(), len(data), func() (*pb.ArbitrateStreamRequest, error) {
			return wire.StreamMessage(data, &s.Limits, reserveOn(ss.lease))
		})
		if held, reserved := liveHeap()-before, s.budget.Reserved(); err != nil || held > reserved {
			t.Errorf("%s: it holds %d bytes and reserved %d: %v", shape.Name, held, reserved, err)
		}
		runtime.KeepAlive(data)
		runtime.KeepAlive(response)
		if ss.close(); s.budget.Reserved() != 0 {
			t.Fatalf("%s: %d bytes were not given back", shape.Name, s.budget.Reserved())
		}
	}
}
