package exhaustive

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

type status int

const (
	voted status = iota
	failed
	discarded
	pending
)

// link is what makes branches fail together.
type link int

const (
	independent link = iota
	replayed         // one sample with the other replays of its value
	sameDomain
)

const unnamed = -1

// branch is what the arbiter can see of one. Faults and unnamed inputs are hidden, and left to the oracle.
type branch struct {
	status status
	link   link
	inputs [2]int
	value  int
}

type node struct {
	deps     []int
	branches []branch
	// values is how many its branches hold. They are numbered from zero.
	values, pending int
	message         *pb.Node
	reported        []*pb.Branch
}

// everyNode returns each way to fill a node with up to size branches, once up to their order and the names of values.
func everyNode(index int, deps []int, offered [2]int, size int, links []link) []*node {
	var kinds []branch
	for _, l := range links {
		for first := unnamed; first < offered[0]; first++ {
			for second := unnamed; second < offered[1]; second++ {
				kinds = append(kinds, branch{status: voted, link: l, inputs: [2]int{first, second}})
			}
		}
		for _, s := range []status{failed, discarded} {
			kinds = append(kinds, branch{status: s, link: l, inputs: [2]int{unnamed, unnamed}})
		}
	}
	kinds = append(kinds, branch{status: pending})

	var nodes []*node
	seen := map[string]bool{}
	var grow func(branches []branch, from, values int)
	grow = func(branches []branch, from, values int) {
		if key := withoutNames(branches, values); !seen[key] {
			seen[key] = true
			nodes = append(nodes, newNode(index, deps, slices.Clone(branches), values))
		}
		for kind := from; kind < len(kinds) && len(branches) < size; kind++ {
			b := kinds[kind]
			if b.status == pending {
				grow(append(branches, b), kind, values)
				continue
			}
			for b.value = 0; b.value <= values; b.value++ {
				grow(append(branches, b), kind, max(values, b.value+1))
			}
		}
	}
	grow(nil, 0, 0)
	return nodes
}

func withoutNames(branches []branch, values int) string {
	holders, waiting := make([]string, values), 0
	for _, b := range branches {
		if b.status == pending {
			waiting++
		} else {
			holders[b.value] += fmt.Sprint(b.status, b.link, b.inputs, ";")
		}
	}
	slices.Sort(holders)
	return fmt.Sprintf("%d%q", waiting, holders)
}

func newNode(index int, deps []int, branches []branch, values int) *node {
	n := &node{deps: deps, branches: branches, values: values}
	n.message = &pb.Node{Id: nodeID(index), Launched: uint32(len(branches)), Isolation: pb.Isolation_ISOLATION_PRIVATE_STATE}
	for _, dep := range deps {
		n.message.DependsOn = append(n.message.DependsOn, nodeID(dep))
	}
	statuses := [...]pb.BranchStatus{failed: pb.BranchStatus_BRANCH_STATUS_FAILED, discarded: pb.BranchStatus_BRANCH_STATUS_DISCARDED}
	for i, b := range branches {
		if b.status == pending {
			n.pending++
			continue
		}
		id := nodeID(index) + strconv.Itoa(i)
		// Every parent hash is alike, so that no other check covers for the one on inputs.
		message := &pb.Branch{
			Id: id, NodeId: nodeID(index), Status: statuses[b.status], Value: valueName(b.value),
			SampleId: id, ParentStateHash: "state", History: &pb.History{},
		}
		switch b.link {
		case replayed:
			message.SampleId = "replay of " + message.Value
		case sameDomain:
			message.FaultDomain = "domain"
		}
		for d, dep := range deps {
			if b.inputs[d] != unnamed {
				message.Inputs = append(message.Inputs, &pb.Input{NodeId: nodeID(dep), Value: valueName(b.inputs[d])})
			}
		}
		n.reported = append(n.reported, message)
	}
	return n
}

// offered counts the values that a consumer may have taken. A pending branch may have handed on a new one.
func (n *node) offered() int { return n.values + min(n.pending, 1) }

func (n *node) allVote(size int) bool {
	return len(n.branches) == size && !slices.ContainsFunc(n.branches, func(b branch) bool { return b.status != voted })
}

// faultUnit is equal for branches that are faulty together.
func (n *node) faultUnit(i int) string {
	b := n.reported[i]
	return cmp.Or(b.FaultDomain, b.SampleId)
}

func nodeID(index int) string    { return string(rune('a' + index)) }
func valueName(value int) string { return string(rune('v' + value)) }
