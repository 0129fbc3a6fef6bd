package exhaustive

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/merge-arbiter/arbiterd/internal/arbiter"
	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

// In each shape the last node votes, and all others are drafts but for a given one. f is 1 throughout.
var laneShapes = []struct {
	name  string
	deps  [][]int
	given int // its index, or 0 for none
	// voters is the most branches of the last node. A draft has up to 3.
	voters int
	// The branches of these nodes may fail, be discarded, name no input and, at a draft, share a sample or a domain.
	spoiled []int
}{
	{"one draft", [][]int{nil, {0}}, 0, 4, []int{0, 1}},
	{"through a given node", [][]int{nil, {0}, {1}}, 1, 4, []int{0, 1, 2}},
	{"a chain, spoiled at its top", [][]int{nil, {0}, {1}}, 0, 4, []int{0}},
	{"a chain, spoiled in its middle", [][]int{nil, {0}, {1}}, 0, 4, []int{1}},
	{"two side by side", [][]int{nil, nil, {0, 1}}, 0, 3, []int{0}},
	{"a triangle", [][]int{nil, {0}, {0, 1}}, 0, 4, nil},
	{"a diamond", [][]int{nil, {0}, {0}, {1, 2}}, 0, 3, nil},
}

func TestLanesAreSoundLiveAndRepairable(t *testing.T) {
	for _, shape := range laneShapes {
		t.Run(shape.name, func(t *testing.T) {
			t.Parallel()
			rules, tried := defaultRules(t), 0
			var decided, committed, owed, repaired int
			everyLaneGraph(shape.deps, shape.given, shape.voters, shape.spoiled, func(graph laneGraph) {
				// Few graphs commit, so the sample has all that nearly do.
				if tried++; !*whole && graph.flaws() > 1 && tried%499 != 0 {
					return
				}
				req := graph.request()
				decision := arbitrate(t, rules, req)
				if decided++; decision.Verdict == pb.Verdict_VERDICT_COMMIT {
					if committed++; graph.oneLaneExplains(decision.Value) {
						t.Fatalf("Sound: one faulty lane could have made %q: %s", decision.Value, protojson.Format(req))
					}
				}
				if value, ok := graph.owed(); ok {
					if owed++; decision.Value != value {
						t.Fatalf("Live: %q must commit, but got %v: %s", value, decision, protojson.Format(req))
					}
				}
				if decision.Verdict != pb.Verdict_VERDICT_COMMIT && shape.given == 0 {
					repair(t, rules, req, decision)
					repaired++
				}
			})
			t.Logf("%d graphs, %d decided, %d committed, %d owed a commit, %d repaired", tried, decided, committed, owed, repaired)
			if shape.given == 0 && (committed == 0 || repaired == 0) {
				t.Error("the graphs show nothing")
			}
		})
	}
}

func arbitrate(t *testing.T, rules *arbiter.Arbiter, req *pb.ArbitrateRequest) *pb.Decision {
	decision, err := rules.Arbitrate(t.Context(), req)
	if err != nil {
		t.Fatalf("%v: %s", err, protojson.Format(req))
	}
	return decision
}

// laneGraph is upstream first. A branch's inputs are places among the branches of its node's dependencies.
type laneGraph []laneNode

type laneNode struct {
	deps     []int
	given    bool // then its one branch stands for what it states
	branches []branch
}

// everyLaneGraph visits each way to fill the nodes, once up to the order of each node's branches.
func everyLaneGraph(deps [][]int, given, voters int, spoiled []int, visit func(laneGraph)) {
	var extend func(graph laneGraph)
	extend = func(graph laneGraph) {
		index := len(graph)
		if index == len(deps) {
			visit(graph)
			return
		}
		n, most := laneNode{deps: deps[index], given: given > 0 && index == given}, 3
		votes := index == len(deps)-1
		if votes {
			most = voters
		} else if n.given {
			most = 1
		}
		kinds := graph.kindsOfBranch(n, votes, slices.Contains(spoiled, index))
		var grow func(from int)
		grow = func(from int) {
			for kind := from; kind < len(kinds) && len(n.branches) < most; kind++ {
				n.branches = append(n.branches, kinds[kind])
				extend(append(graph, n))
				grow(kind)
				n.branches = n.branches[:len(n.branches)-1]
			}
		}
		grow(0)
	}
	extend(nil)
}

func (g laneGraph) kindsOfBranch(n laneNode, votes, spoiled bool) (kinds []branch) {
	choices := [2][]int{{unnamed}, {unnamed}}
	for d, dep := range n.deps {
		if !spoiled {
			choices[d] = nil
		}
		for place := range g[dep].branches {
			choices[d] = append(choices[d], place)
		}
	}
	variants := []branch{{}}
	if votes {
		variants = append(variants, branch{value: 1})
	} else if spoiled && !n.given {
		variants = append(variants, branch{link: replayed}, branch{link: sameDomain})
	}
	if spoiled && !n.given {
		variants = append(variants, branch{status: failed}, branch{status: discarded})
	}
	for _, b := range variants {
		for _, first := range choices[0] {
			for _, second := range choices[1] {
				b.inputs = [2]int{first, second}
				kinds = append(kinds, b)
			}
		}
	}
	return kinds
}

// flaws counts the ways in which the graph differs from three sound lanes.
func (g laneGraph) flaws() (flaws int) {
	for _, n := range g {
		flaws += max(0, 3-len(n.branches))
		for place, b := range n.branches {
			flawed := b.status != voted || b.link != independent && place > 0 && b.link == n.branches[place-1].link
			for d := range n.deps {
				repeats := func(other branch) bool { return other.inputs[d] == b.inputs[d] }
				flawed = flawed || b.inputs[d] == unnamed || slices.ContainsFunc(n.branches[:place], repeats)
			}
			if flawed {
				flaws++
			}
		}
	}
	return flaws
}

func branchID(node, place int) string { return fmt.Sprint(nodeID(node), place) }

func (g laneGraph) request() *pb.ArbitrateRequest {
	req := &pb.ArbitrateRequest{MergeNode: nodeID(len(g) - 1)}
	statuses := [...]pb.BranchStatus{failed: pb.BranchStatus_BRANCH_STATUS_FAILED, discarded: pb.BranchStatus_BRANCH_STATUS_DISCARDED}
	for index, n := range g {
		node := &pb.Node{Id: nodeID(index), Draft: !n.given && index < len(g)-1, Isolation: pb.Isolation_ISOLATION_SEALED}
		for _, dep := range n.deps {
			node.DependsOn = append(node.DependsOn, nodeID(dep))
		}
		req.Nodes = append(req.Nodes, node)
		for place, b := range n.branches {
			id := branchID(index, place)
			message := &pb.Branch{Id: id, NodeId: node.Id, Status: statuses[b.status], Value: valueName(b.value), SampleId: id}
			switch b.link {
			case replayed:
				message.SampleId = "replay"
			case sameDomain:
				message.FaultDomain = "domain"
			}
			for d, dep := range n.deps {
				switch {
				case b.inputs[d] == unnamed:
				case g[dep].given:
					message.Inputs = append(message.Inputs, &pb.Input{NodeId: nodeID(dep), Value: valueName(0)})
				default:
					message.Inputs = append(message.Inputs, &pb.Input{NodeId: nodeID(dep), BranchId: branchID(dep, b.inputs[d])})
				}
			}
			if n.given {
				node.Outcome = &pb.Node_Given{Given: &pb.Given{Value: message.Value, Inputs: message.Inputs}}
			} else {
				req.Branches = append(req.Branches, message)
			}
		}
	}
	return req
}

// sources adds all whose fault could spoil a branch: the branch, and whatever it may have been computed from.
// It reports whether each of those is sure to have finished, and to stand.
func (g laneGraph) sources(node, place int, found map[string]bool) (stands bool) {
	b := g[node].branches[place]
	found[map[link]string{independent: branchID(node, place), replayed: "replay", sameDomain: "domain at " + nodeID(node)}[b.link]] = true
	stands = b.status == voted
	for d, dep := range g[node].deps {
		for taken := range g[dep].branches {
			if b.inputs[d] == taken || b.inputs[d] == unnamed {
				stands = g.sources(dep, taken, found) && stands
			}
		}
	}
	return stands
}

func overlap(a, b map[string]bool) bool {
	return slices.ContainsFunc(slices.Collect(maps.Keys(a)), func(source string) bool { return b[source] })
}

// oneLaneExplains reports whether all the voters that hold the value, and stand, are linked by their sources.
func (g laneGraph) oneLaneExplains(value string) bool {
	last := len(g) - 1
	var voters, holders []map[string]bool
	for place, b := range g[last].branches {
		found := map[string]bool{}
		if g.sources(last, place, found) {
			if voters = append(voters, found); valueName(b.value) == value {
				holders = append(holders, found)
			}
		}
	}
	if len(holders) == 0 {
		return true
	}
	lane := maps.Clone(holders[0])
	for range voters {
		for _, voter := range voters {
			if overlap(lane, voter) {
				maps.Copy(lane, voter)
			}
		}
	}
	return !slices.ContainsFunc(holders, func(holder map[string]bool) bool { return !overlap(lane, holder) })
}

// owed returns the value that must commit: every node has three seats that share nothing, and a majority stands and agrees.
func (g laneGraph) owed() (value string, ok bool) {
	var votes [2]int
	seats := 0
	for index, n := range g {
		taken := map[string]bool{}
		votes, seats = [2]int{}, 0
		for place, b := range n.branches {
			if b.status == discarded {
				continue
			}
			found := map[string]bool{}
			if seats++; g.sources(index, place, found) {
				votes[b.value]++
			}
			if overlap(found, taken) {
				return "", false
			}
			maps.Copy(taken, found)
		}
		if seats < 3 {
			return "", false
		}
	}
	winner := slices.IndexFunc(votes[:], func(support int) bool { return 2*support > seats })
	return valueName(winner), winner >= 0
}

// repair follows first remedies with sound branches that agree. No graph here is near its budget, so it must commit.
func repair(t *testing.T, rules *arbiter.Arbiter, req *pb.ArbitrateRequest, decision *pb.Decision) {
	first := proto.CloneOf(req)
	for round := 0; decision.Verdict != pb.Verdict_VERDICT_COMMIT; round++ {
		if round == 12 || len(decision.Remedies) == 0 || decision.Verdict == pb.Verdict_VERDICT_ESCALATE {
			t.Fatalf("Repairable: after %d remedies, got %v: %s", round, decision, protojson.Format(first))
		}
		remedy, value := decision.Remedies[0], valueName(0)
		for _, b := range req.Branches {
			if tally := decision.GetCount().GetTally(); len(tally) > 0 && b.Id == tally[0].BranchIds[0] {
				value = b.Value
			}
			// Nobody knows what a silent branch consumed, so it is given up.
			silent := b.NodeId == remedy.NodeId && remedy.Action == pb.Action_ACTION_SUPPLY_EVIDENCE && len(b.Inputs) == 0
			if silent || slices.Contains(remedy.Discard, b.Id) {
				b.Status = pb.BranchStatus_BRANCH_STATUS_DISCARDED
			}
		}
		for lane := range remedy.Branches {
			suffix := fmt.Sprint("/", round, "/", lane)
			for _, id := range append(slices.Clone(remedy.FreshInputs), remedy.NodeId) {
				b := &pb.Branch{Id: id + suffix, NodeId: id, Value: value, SampleId: id + suffix}
				for _, dep := range req.Nodes[id[0]-'a'].DependsOn {
					b.Inputs = append(b.Inputs, &pb.Input{NodeId: dep, BranchId: dep + suffix})
				}
				req.Branches = append(req.Branches, b)
			}
		}
		decision = arbitrate(t, rules, req)
	}
}
