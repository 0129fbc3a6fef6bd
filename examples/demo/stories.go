package main

import (
	"fmt"

	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

// attempt is a fresh sample from state s1 that used no tool and no shared state.
func attempt(node string, number int, value string) *pb.Branch {
	id := fmt.Sprintf("%s-%d", node, number)
	return &pb.Branch{
		Id: id, NodeId: node, Value: value, SampleId: "resp-" + id,
		ParentStateHash: "s1", History: &pb.History{}, Ledger: &pb.Ledger{},
	}
}

func divergedTree(s *stage) error {
	s.title("3. Voters from different worlds")
	s.say("5 of 8 branches of a search tree agree. But some forked before a cache filled, some after, and two from a stale checkpoint.")
	message := &pb.ArbitrateStreamRequest{
		Nodes: []*pb.Node{{Id: "act", Quorum: &pb.Quorum{Seats: 5, Of: 8}}},
		Checkpoints: []*pb.Checkpoint{
			{Hash: "start"}, {Hash: "searched", ParentHash: "start"},
			{Hash: "cold", ParentHash: "searched"}, {Hash: "warm", ParentHash: "searched"},
		},
	}
	fork := func(count int, parent, value string, seen ...*pb.Observation) {
		for range count {
			branch := attempt("act", len(message.Branches)+1, value)
			branch.ParentStateHash, branch.History.Observations = parent, seen
			message.Branches = append(message.Branches, branch)
		}
	}
	search := &pb.Observation{Key: "search()", Digest: "results"}
	full, partial := &pb.Observation{Key: "cache()", Digest: "full"}, &pb.Observation{Key: "cache()", Digest: "partial"}
	fork(3, "warm", "A", search, full)
	fork(3, "cold", "B", search, partial)
	fork(2, "start", "A", full)
	_, err := s.ask("act", pb.Verdict_VERDICT_REEXPAND, message)
	return err
}

func entangled(s *stage) error {
	s.title("4. Entangled voters")
	s.say("3 of 3 say deploy. But all read a scratch key that a pruned sibling wrote, and that write cannot be undone.")
	const key = "scratch/token"
	pruned := attempt("act", 1, "skip")
	pruned.Status, pruned.Ledger.Writes = pb.BranchStatus_BRANCH_STATUS_DISCARDED, []*pb.Write{{Key: key, Sequence: 1}}
	message := &pb.ArbitrateStreamRequest{Nodes: []*pb.Node{{Id: "act"}}, Branches: []*pb.Branch{pruned}}
	for number := 2; number <= 4; number++ {
		voter := attempt("act", number, "deploy")
		voter.Ledger.Reads = []*pb.Read{{Key: key, Sequence: uint64(number)}}
		message.Branches = append(message.Branches, voter)
	}
	_, err := s.ask("act", pb.Verdict_VERDICT_ESCALATE, message)
	return err
}
