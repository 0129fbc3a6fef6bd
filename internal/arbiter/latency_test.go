package arbiter_test

import (
	"fmt"
	"math"
	"slices"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

// lineages builds a chain. At each depth the first branches follow from one value, and the rest from another.
// The last node is unanimous, so the lineage includes endorsers.
func lineages(d dice, speedup, spread float64, shape ...[2]int) *pb.ArbitrateRequest {
	req := &pb.ArbitrateRequest{}
	for depth, split := range shape {
		node := &pb.Node{Id: fmt.Sprint("n", depth)}
		if depth > 0 {
			node.DependsOn = []string{req.MergeNode}
			// A pending seat upstream keeps the vote there open, so that neither side is poisoned.
			req.Nodes[depth-1].Launched = uint32(shape[depth-1][1] + 1)
		}
		for i := range split[1] {
			side, seconds := "other", float64(1+depth)*math.Exp(spread*d.NormFloat64())
			if i < split[0] {
				side, seconds = "lineage", seconds/speedup
			}
			b := cleanBranch(node.Id, fmt.Sprint(node.Id, ".", i), side)
			if depth == len(shape)-1 {
				b.Value = "same"
			}
			if depth > 0 {
				b.Inputs = []*pb.Input{{NodeId: req.MergeNode, Value: side}}
			}
			b.Latency = durationpb.New(time.Duration(seconds * float64(time.Second)))
			req.Branches = append(req.Branches, b)
		}
		req.Nodes, req.MergeNode = append(req.Nodes, node), node.Id
	}
	return req
}

func TestLatencyBounds(t *testing.T) {
	const runs = 2000
	threeDepths := [][2]int{{1, 2}, {2, 5}, {2, 5}}
	for _, c := range []struct {
		name            string
		speedup, spread float64
		shape           [][2]int
		least, most     float64
	}{
		{"twice as fast", 2, 0.25, threeDepths, 0.80, 1},
		{"clean", 1, 0.25, threeDepths, 0, 0.02},
		{"clean and short", 1, 0.25, [][2]int{{1, 2}, {1, 2}}, 0, 0.02},
		{"clean and long", 1, 0.25, slices.Repeat([][2]int{{1, 3}}, 10), 0, 0.02},
		{"clean and noisy", 1, 0.75, threeDepths, 0, 0.06},
	} {
		flagged := 0.0
		forSeeds(t, runs, func(d dice) {
			if findingOf(decide(t, lineages(d, c.speedup, c.spread, c.shape...)), pb.FindingCode_FINDING_CODE_LATENCY_ANOMALY) != nil {
				flagged++
			}
		})
		t.Logf("%s: %.2f%% flagged", c.name, 100*flagged/runs)
		if share := flagged / runs; share < c.least || share > c.most {
			t.Errorf("%s: want between %v and %v", c.name, c.least, c.most)
		}
	}
}

func TestLatencyNote(t *testing.T) {
	forSeeds(t, 1, func(d dice) {
		note := func(change func(*pb.ArbitrateRequest)) *pb.Finding {
			req := lineages(d, 4, 0, [2]int{1, 2}, [2]int{2, 5})
			change(req)
			return findingOf(decide(t, req), pb.FindingCode_FINDING_CODE_LATENCY_ANOMALY)
		}
		if got := note(func(*pb.ArbitrateRequest) {}); !slices.Equal(got.GetBranchIds(), []string{"n0.0", "n1.0", "n1.1"}) || got.Effect != pb.Effect_EFFECT_NOTE {
			t.Errorf("got %v", got)
		}
		for why, change := range map[string]func(*pb.ArbitrateRequest){
			"one depth only":   func(req *pb.ArbitrateRequest) { req.Branches[0].Latency = nil },
			"slow at a depth":  func(req *pb.ArbitrateRequest) { req.Branches[0].Latency.Seconds = 9 },
			"with no endorser": func(req *pb.ArbitrateRequest) { req.Branches[2].Value, req.Branches[3].Value = "lost", "lost" },
		} {
			if got := note(change); got != nil {
				t.Errorf("a lineage that is %s got %v", why, got)
			}
		}
	})
}
