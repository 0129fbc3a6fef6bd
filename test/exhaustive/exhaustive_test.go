package exhaustive

import (
	"flag"
	"fmt"
	"testing"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/merge-arbiter/arbiterd/internal/arbiter"
	"github.com/merge-arbiter/arbiterd/internal/evidence"
	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

var whole = flag.Bool("whole", false, "decide every graph of three nodes, which takes most of an hour, and not a sample")

// In each shape the last node descends from all the others. Any other graph is one of these beside nodes that it ignores.
var shapes = []struct {
	name      string
	deps      [][]int
	size      int
	links     []link
	maxFaults int
	// leads are tried in turn. 0 stands for the default quorum, a majority.
	leads []int
}{
	{"single", [][]int{nil}, 5, []link{independent, replayed, sameDomain}, 2, []int{0, 1, 2, 3}},
	{"pair", [][]int{nil, {0}}, 3, []link{independent}, 1, []int{0, 1, 2, 3}},
	{"chain", [][]int{nil, {0}, {1}}, 3, []link{independent}, 1, []int{0, 1}},
	{"fan-in", [][]int{nil, nil, {0, 1}}, 3, []link{independent}, 1, []int{0}},
	{"triangle", [][]int{nil, {0}, {0, 1}}, 3, []link{independent}, 1, []int{0}},
}

func defaultRules(t *testing.T) *arbiter.Arbiter {
	t.Helper()
	rules, err := arbiter.New(nil, evidence.DefaultLimits())
	if err != nil {
		t.Fatal(err)
	}
	return rules
}

func TestSoundAndLive(t *testing.T) {
	for _, shape := range shapes {
		for f := range shape.maxFaults + 1 {
			t.Run(fmt.Sprintf("%s/f=%d", shape.name, f), func(t *testing.T) {
				t.Parallel()
				c := checker{t: t, rules: defaultRules(t), f: f, request: &pb.ArbitrateRequest{}}
				sampled := 0
				everyGraph(shape.deps, shape.size, shape.links, func(graph []*node) {
					if len(graph) == 3 && !*whole {
						if sampled++; sampled%13 != 0 {
							return
						}
					}
					for _, lead := range shape.leads {
						c.check(graph, lead)
					}
				})
				t.Logf("%d decided, %d committed, %d owed a commit", c.decided, c.committed, c.owed)
				if c.owed == 0 {
					t.Error("no graph met the terms of Live")
				}
			})
		}
	}
}

func everyGraph(deps [][]int, size int, links []link, visit func([]*node)) {
	type place struct {
		index   int
		offered [2]int
	}
	choices := map[place][]*node{}
	var extend func(graph []*node)
	extend = func(graph []*node) {
		if len(graph) == len(deps) {
			visit(graph)
			return
		}
		at := place{index: len(graph)}
		for d, dep := range deps[at.index] {
			at.offered[d] = graph[dep].offered()
		}
		if choices[at] == nil {
			choices[at] = everyNode(at.index, deps[at.index], at.offered, size, links)
		}
		for _, n := range choices[at] {
			// Most graphs are refused for a thin ancestor, so the sample takes only those where every seat upstream votes.
			if *whole || len(deps) < 3 || at.index == 2 || n.allVote(size) {
				extend(append(graph, n))
			}
		}
	}
	extend(make([]*node, 0, len(deps)))
}

type checker struct {
	t       *testing.T
	rules   *arbiter.Arbiter
	f       int
	request *pb.ArbitrateRequest

	decided, committed, owed int
}

func (c *checker) check(graph []*node, lead int) {
	request := c.request
	request.Policy = &pb.Policy{MaxFaults: proto.Uint32(uint32(c.f))}
	if lead > 0 {
		request.Policy.Quorum = &pb.Quorum{Lead: uint32(lead)}
	}
	request.MergeNode, request.Nodes, request.Branches = nodeID(len(graph)-1), request.Nodes[:0], request.Branches[:0]
	for _, n := range graph {
		request.Nodes, request.Branches = append(request.Nodes, n.message), append(request.Branches, n.reported...)
	}
	decision, err := c.rules.Arbitrate(c.t.Context(), request)
	if err != nil {
		c.t.Fatalf("%v: %s", err, protojson.Format(request))
	}
	c.decided++
	if decision.Verdict == pb.Verdict_VERDICT_COMMIT {
		value := int(decision.Value[0] - valueName(0)[0])
		if c.committed++; mayBeWrong(graph, c.f, value, nil) {
			c.t.Fatalf("Sound: %q is committed, and may be wrong: %s", decision.Value, protojson.Format(request))
		}
		if lead > 0 && !mayLeadBy(graph[len(graph)-1], value, lead) {
			c.t.Fatalf("%q is committed without its lead: %s", decision.Value, protojson.Format(request))
		}
	}
	if value, ok := owed(graph, c.f, lead); ok {
		if c.owed++; decision.Value != valueName(value) {
			c.t.Fatalf("Live: %q must commit, but got %v: %s", valueName(value), decision, protojson.Format(request))
		}
	}
}

func TestTheSpaceHasEachNodeOnce(t *testing.T) {
	// None; one of 4 statuses; two reported (6 pairs of statuses, alike or not); one of 3 beside a pending seat; two pending.
	const want = 1 + 4 + 6*2 + 3 + 1
	if got := len(everyNode(0, nil, [2]int{}, 2, []link{independent})); got != want {
		t.Errorf("%d nodes of up to 2 branches, want %d", got, want)
	}
}
