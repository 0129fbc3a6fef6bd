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

func quote(number int, price, value string) *pb.Branch {
	branch := attempt("quote", number, value)
	branch.Inputs = []*pb.Input{{NodeId: "price", Value: price}}
	return branch
}

func weakAncestor(s *stage) error {
	s.title("2. A weak ancestor")
	s.say("An agent looks up a price, then decides on a quote. The price is run twice and comes back as 90 and 120. " +
		"Five quotes follow, and 3 of 5 approve.")
	_, err := s.ask("quote", pb.Verdict_VERDICT_PROVISIONAL, &pb.ArbitrateStreamRequest{
		Nodes: []*pb.Node{{Id: "price"}, {Id: "quote", DependsOn: []string{"price"}}},
		Branches: []*pb.Branch{
			attempt("price", 1, "90"), attempt("price", 2, "120"),
			quote(1, "90", "approve"), quote(2, "90", "approve"),
			quote(3, "120", "approve"), quote(4, "120", "decline"), quote(5, "120", "decline"),
		},
	})
	if err != nil {
		return err
	}

	s.say("The orchestrator runs the price once more. It says 120, so two of the approvals rest on a wrong price.")
	decision, err := s.ask("quote", pb.Verdict_VERDICT_REEXPAND, &pb.ArbitrateStreamRequest{
		Branches: []*pb.Branch{attempt("price", 3, "120")},
	})
	if err != nil {
		return err
	}

	s.say("It follows the remedy, and runs only those two again. Three extra branches in all turn the vote around.")
	repair := &pb.ArbitrateStreamRequest{}
	for _, remedy := range decision.GetRemedies() {
		repair.Discard = append(repair.Discard, remedy.GetDiscard()...)
		for range remedy.GetBranches() {
			repair.Branches = append(repair.Branches, quote(6+len(repair.Branches), "120", "decline"))
		}
	}
	_, err = s.ask("quote", pb.Verdict_VERDICT_COMMIT, repair)
	return err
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
