// Package shapes builds the valid evidence that costs each rule the most for its size. Its tests count the work
// that each shape takes, and the benchmark sends them to a real daemon.
package shapes

import (
	"strconv"

	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

// Message is the first and only message of a stream.
type Message = pb.ArbitrateStreamRequest

// Shape is one way in which evidence can grow.
type Shape struct {
	Name string
	// Size is the n that gives a megabyte or a few, or that reaches a limit.
	Size  int
	Build func(n int) *Message
}

// All lists every shape.
var All = []Shape{
	{"bare nodes", 50_000, bareNodes},
	{"an unsettled chain, all asked about", 40_000, unsettledChain},
	{"a chain, all explained", 8_000, explainedChain},
	{"dense dependencies with blame", 1_000, denseBlame},
	{"repeated nodes and dependencies", 40_000, repeatedNodes},
	{"repeated branches and reads", 40_000, repeatedBranches},
	{"bare branches", 100_000, bareBranches},
	{"a long value with many silent consumers", 40_000, longValue},
	{"cross-checks of one node", 15_000, manyCheckers},
	{"checkpoints in depth", 40_000, deepCheckpoints},

	{"samples linked in a chain", 40_000, linkedSamples},
	{"unvouched targets", 80_000, manyTargets},
	{"observations in free order", 100_000, freeOrder},
	{"required observations", 100_000, requiredObservations},
	{"values that might match loosely", 4_000, looseValues},
	{"fault domains at many joins", 12_000, func(n int) *Message { return domainJoins(n, false) }},
	{"shared fault domains at many joins", 8_000, func(n int) *Message { return domainJoins(n, true) }},
	{"map, reduce and map with dissent", 3_000, func(n int) *Message { return mapReduceMap(n, false) }},
	{"lineages behind every decision", 3_000, func(n int) *Message { return mapReduceMap(n, true) }},

	{"a chain of drafts", 12_000, func(n int) *Message { return draftChain(n, 3, 1) }},
	{"a chain of drafts in one lane", 30_000, func(n int) *Message { return draftChain(n, 1, 1) }},
	{"a chain of drafts that share a sample", 12_000, copiedDraftChain},
	{"drafts that each consume the last three", 8_000, func(n int) *Message { return draftChain(n, 3, 3) }},
	{"1,000 drafts feeding each of many voters", 150, func(n int) *Message { return draftsIntoVotes(n, 1, 3) }},
	{"1,000 drafts feeding each of many votes", 50, func(n int) *Message { return draftsIntoVotes(3, n, 3) }},
	{"1,000 unnamed drafts feeding many votes", 200, func(n int) *Message { return draftsIntoVotes(200, n, 1) }},
	{"1,000 drafts reduced for many votes", 10_000, reducedDrafts},

	{"nested prefix reads", 10_000, func(n int) *Message { return nestedPrefixes(n, 100, true) }},
	{"deeply nested prefix reads", 1_200, func(n int) *Message { return nestedPrefixes(n, 800, true) }},
	{"nested prefix reads of lasting writes", 1_200, func(n int) *Message { return nestedPrefixes(n, 800, false) }},
	{"scans that all see one old write", 12_000, scansOfOneWrite},
	{"scans past the reader's own writes", 25_000, scansPastOwnWrites},
	{"scans without sequences", 4_000, unorderedScans},
	{"one key under many readers and writers", 15_000, hotKey},
	{"reads in doubt", 20_000, doubtedReads},
}

// name is as short as an id can be, so that the evidence is small for the work that it asks.
func name(i int) string { return strconv.FormatInt(int64(i), 36) }

// addNode adds a sealed node.
func addNode(m *Message, deps ...string) *pb.Node {
	node := &pb.Node{Id: name(len(m.Nodes)), DependsOn: deps, Isolation: pb.Isolation_ISOLATION_SEALED}
	m.Nodes = append(m.Nodes, node)
	return node
}

// addVoters gives the node one voter for each character of values.
func addVoters(m *Message, node *pb.Node, values string) []*pb.Branch {
	first := len(m.Branches)
	for _, value := range values {
		id := name(len(m.Branches))
		m.Branches = append(m.Branches, &pb.Branch{Id: id, NodeId: node.Id, Value: string(value), SampleId: id})
	}
	return m.Branches[first:]
}

func given(value string) *pb.Node_Given { return &pb.Node_Given{Given: &pb.Given{Value: value}} }

// last returns the id of the newest node, if there is one.
func last(m *Message) []string {
	if len(m.Nodes) == 0 {
		return nil
	}
	return []string{m.Nodes[len(m.Nodes)-1].Id}
}

func askLast(m *Message) *Message {
	m.Decide = last(m)
	return m
}

func askAll(m *Message) *Message {
	for _, node := range m.Nodes {
		m.Decide = append(m.Decide, node.Id)
	}
	return m
}
