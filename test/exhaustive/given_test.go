package exhaustive

import (
	"fmt"
	"slices"
	"testing"

	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

// The graph is a chain: the voted node a, the given node g, and the voted node c. A move is one message about them.
type move struct {
	kind moveKind
	// value is what a branch of a holds, or what g states. input is what g consumed.
	value, input string
	// named says whether the branches of c name what they took from g.
	named bool
}

type moveKind int

const (
	majorityOfA moveKind = iota
	lastBranchOfA
	stateG
	branchesOfC
)

var givenMoves = []move{
	{kind: majorityOfA, value: "v"}, {kind: lastBranchOfA, value: "v"}, {kind: lastBranchOfA, value: "w"},
	{kind: stateG, value: "x", input: "v"}, {kind: stateG, value: "x", input: "w"},
	{kind: stateG, value: "y", input: "v"}, {kind: stateG, value: "y", input: "w"},
	{kind: branchesOfC, named: true}, {kind: branchesOfC},
}

// givenRun is the truth about a stream, part of which the arbiter cannot see.
type givenRun struct {
	stated move
	// taken is the value of g that the branches of c consumed.
	taken string
}

func (r *givenRun) message(m move) *pb.ArbitrateStreamRequest {
	sealed := pb.Isolation_ISOLATION_SEALED
	msg := &pb.ArbitrateStreamRequest{Decide: []string{"g", "c"}}
	vote := func(node string, seat int, value string, inputs ...*pb.Input) {
		id := fmt.Sprint(node, seat)
		msg.Branches = append(msg.Branches, &pb.Branch{Id: id, NodeId: node, SampleId: id, Value: value, Inputs: inputs})
	}
	switch m.kind {
	case majorityOfA:
		vote("a", 0, m.value)
		vote("a", 1, m.value)
	case lastBranchOfA:
		vote("a", 2, m.value)
	case stateG:
		r.stated = m
		given := &pb.Given{Value: m.value, Inputs: []*pb.Input{{NodeId: "a", Value: m.input}}}
		msg.Nodes = []*pb.Node{
			{Id: "a", Launched: 3, Isolation: sealed},
			{Id: "g", DependsOn: []string{"a"}, Outcome: &pb.Node_Given{Given: given}},
			{Id: "c", DependsOn: []string{"g"}, Isolation: sealed},
		}
	case branchesOfC:
		var inputs []*pb.Input
		if r.taken = r.stated.value; m.named {
			inputs = []*pb.Input{{NodeId: "g", Value: r.taken}}
		}
		for seat := range 3 {
			vote("c", seat, "result", inputs...)
		}
	}
	return msg
}

// Every order of the moves is tried, with g stated up to three times.
func TestReplacingAGivenNode(t *testing.T) {
	rules := defaultRules(t)
	streams, reruns, commits := 0, 0, 0
	var explore func(moves []move)
	explore = func(moves []move) {
		run, session := givenRun{}, rules.NewSession()
		var g, c *pb.Decision
		for _, m := range moves {
			toldToRerun := slices.ContainsFunc(g.GetRemedies(), func(r *pb.Remedy) bool { return r.NodeId == "g" && r.Action == pb.Action_ACTION_RERUN })
			decisions, err := session.Apply(t.Context(), run.message(m))
			if err != nil {
				if m.kind != stateG || toldToRerun {
					t.Fatalf("%+v: %v", moves, err)
				}
				return
			}
			if g, c = decisions[len(decisions)-2], decisions[len(decisions)-1]; toldToRerun && m.kind == stateG {
				reruns++
			}
		}
		if streams++; c.Verdict == pb.Verdict_VERDICT_COMMIT {
			if commits++; run.taken != run.stated.value || run.stated.input != "v" {
				t.Fatalf("Sound: c is committed, and was computed from a value that no longer stands: %+v", moves)
			}
		}
		for _, next := range givenMoves {
			made := 0
			for _, m := range moves {
				if m.kind == next.kind {
					made++
				}
			}
			if made == 0 || next.kind == stateG && made < 3 && next != run.stated {
				explore(append(slices.Clip(moves), next))
			}
		}
	}
	for _, first := range givenMoves {
		if first.kind == stateG {
			explore([]move{first})
		}
	}
	t.Logf("%d streams, %d commits", streams, commits)
	if reruns == 0 || commits == 0 {
		t.Errorf("%d reruns and %d commits show nothing", reruns, commits)
	}
}
