package shapes

import (
	"strings"

	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

// written is a node with its branches.
type written struct {
	node     *pb.Node
	branches []*pb.Branch
}

// addLanes adds a node whose branches each consume their own lane of the drafts, going round if those have fewer.
// The only branch of a draft is not named, since that makes the evidence smaller.
func addLanes(m *Message, width int, drafts ...written) written {
	node := addNode(m)
	branches := addVoters(m, node, strings.Repeat("1", width))
	for _, draft := range drafts {
		node.DependsOn = append(node.DependsOn, draft.node.Id)
		for lane := 0; lane < width && len(draft.branches) > 1; lane++ {
			taken := draft.branches[lane%len(draft.branches)]
			branches[lane].Inputs = append(branches[lane].Inputs, &pb.Input{NodeId: taken.NodeId, BranchId: taken.Id})
		}
	}
	return written{node, branches}
}

func addDraft(m *Message, width int, drafts ...written) written {
	draft := addLanes(m, width, drafts...)
	draft.node.Draft = true
	return draft
}

// draftChain ends in a vote. Each of its drafts consumes so many of those before it.
func draftChain(n, width, consumed int) *Message {
	m := &Message{}
	var chain []written
	for range n {
		chain = append(chain, addDraft(m, width, chain[max(0, len(chain)-consumed):]...))
	}
	addLanes(m, 3, chain[n-1])
	return askAll(m)
}

// copiedDraftChain has two lanes that meet only at its very top, so that naming the place takes the longest walk.
func copiedDraftChain(n int) *Message {
	m := draftChain(n, 3, 1)
	m.Branches[1].SampleId = m.Branches[0].SampleId
	return m
}

func thousandDrafts(m *Message, width int) (drafts []written) {
	for range 1000 {
		drafts = append(drafts, addDraft(m, width))
	}
	return drafts
}

func draftsIntoVotes(voters, votes, width int) *Message {
	m := &Message{}
	drafts := thousandDrafts(m, width)
	for range votes {
		addLanes(m, voters, drafts...)
	}
	return askAll(m)
}

// reducedDrafts has votes that are short of a lane, so that each remedy lists all the drafts.
func reducedDrafts(n int) *Message {
	m := &Message{}
	reduced := addDraft(m, 3, thousandDrafts(m, 3)...)
	for range n {
		addLanes(m, 2, reduced)
	}
	return askAll(m)
}
