package shapes

import (
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

func bareNodes(n int) *Message {
	m := &Message{}
	for i := range n {
		m.Nodes = append(m.Nodes, &pb.Node{Id: name(i)})
	}
	return askLast(m)
}

func unsettledChain(n int) *Message {
	m := &Message{}
	for range n {
		addNode(m, last(m)...)
	}
	return askAll(m)
}

func explainedChain(n int) *Message {
	m := &Message{Explain: true}
	for range n {
		addVoters(m, addNode(m, last(m)...), "111")
	}
	return askAll(m)
}

// denseBlame has every edge bring 31 ancestors to blame that are listed already.
func denseBlame(n int) *Message {
	m := &Message{}
	for range 31 {
		addNode(m, last(m)...)
	}
	deps := last(m)
	for range n {
		node := addNode(m, deps[max(0, len(deps)-250):]...)
		node.Outcome, deps = given("1"), append(slices.Clip(deps), node.Id)
	}
	return askAll(m)
}

func repeatedNodes(n int) *Message {
	m := &Message{}
	addNode(m).Outcome = given("1")
	node := addNode(m, slices.Repeat(last(m), 5*n)...)
	short := proto.CloneOf(node)
	short.DependsOn = short.DependsOn[:1]
	m.Nodes = append(m.Nodes, slices.Repeat([]*pb.Node{short}, n)...)
	return askLast(m)
}

func repeatedBranches(n int) *Message {
	m := &Message{}
	branch := addVoters(m, addNode(m), "1")[0]
	branch.Ledger = &pb.Ledger{Reads: []*pb.Read{{Key: "k"}}}
	short := proto.CloneOf(branch)
	branch.Ledger.Reads = slices.Repeat(branch.Ledger.Reads, 3*n)
	m.Branches = append(m.Branches, slices.Repeat([]*pb.Branch{short}, n)...)
	return askLast(m)
}

func bareBranches(n int) *Message {
	m := &Message{}
	for i := range n {
		if i%4000 == 0 {
			addNode(m, last(m)...)
		}
		m.Branches = append(m.Branches, &pb.Branch{Id: name(i), NodeId: last(m)[0]})
	}
	return askAll(m)
}

func longValue(n int) *Message {
	m := &Message{Policy: &pb.Policy{ValueMatch: pb.ValueMatch_VALUE_MATCH_TEXT}}
	source := addNode(m)
	for _, voter := range addVoters(m, source, "111") {
		voter.Value = strings.Repeat("Ab", 4*n) + strings.Repeat(" ", len(m.Branches))
	}
	m.Branches[0].Status = pb.BranchStatus_BRANCH_STATUS_DISCARDED
	m.Branches[0].Value += " "
	for range n {
		addNode(m, source.Id).Outcome = given("")
	}
	return askAll(m)
}

func manyCheckers(n int) *Message {
	m := &Message{Policy: &pb.Policy{MaxFaults: proto.Uint32(0)}}
	checked := addNode(m)
	addVoters(m, checked, strings.Repeat("1", n/4))
	for range n {
		checker := addNode(m)
		checker.CrossCheckOf = checked.Id
		addVoters(m, checker, "1")
	}
	return askAll(m)
}

// deepCheckpoints forks the voters of many nodes from two long lines of states, which are listed from the tips up.
func deepCheckpoints(n int) *Message {
	m := &Message{}
	for i := n + 1; i > 1; i-- {
		m.Checkpoints = append(m.Checkpoints, &pb.Checkpoint{Hash: name(i), ParentHash: name(max(0, i-2))})
	}
	m.Checkpoints = append(m.Checkpoints, &pb.Checkpoint{Hash: name(1), ParentHash: name(0)})
	for i := range n / 4 {
		for side, voter := range addVoters(m, addNode(m), "11") {
			voter.ParentStateHash = name(n - i + side)
		}
	}
	return askAll(m)
}
