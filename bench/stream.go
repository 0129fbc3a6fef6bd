package main

import (
	"context"
	"fmt"
	"runtime"
	"time"

	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

func (b *bench) oneMoreBranch(ctx context.Context) error {
	for _, ledgers := range []string{"without", "with"} {
		for _, where := range []string{"near the end", "anywhere"} {
			side := func(nodes int) func() (float64, error) {
				return func() (float64, error) { return b.branchCost(ctx, nodes, ledgers == "with", where == "anywhere") }
			}
			figures, err := b.alternate(side(10_000), side(100))
			if err != nil {
				return err
			}
			b.report(fmt.Sprintf("One more branch %s, %s ledgers: 10000 nodes held over 100", where, ledgers),
				times(figures[0], figures[1]), figures[0].over(figures[1]), atMost(4))
		}
	}
	return nil
}

// branchCost fills a stream with a chain whose every node is answered, and times further branches, each with its decision.
func (b *bench) branchCost(ctx context.Context, nodes int, ledgers, anywhere bool) (float64, error) {
	const targets, branchesEach = 50, 10
	req := chain(nodes, 3)
	if ledgers {
		req = scanningChain(nodes)
	}
	for _, node := range req.Nodes {
		node.Launched = 3
	}
	session := b.arbiter.NewSession()
	for _, msg := range []*pb.ArbitrateStreamRequest{{Nodes: req.Nodes, Branches: req.Branches, Baselines: req.Baselines}, {}} {
		if _, err := session.Apply(ctx, msg); err != nil {
			return 0, err
		}
	}

	var messages []*pb.ArbitrateStreamRequest
	for i := range targets * branchesEach {
		node := req.Nodes[nodes-targets+i%targets]
		if anywhere {
			node = req.Nodes[i%targets*(nodes/targets)]
		}
		branch := voter(node.Id, 3+i, node.DependsOn...)
		msg := &pb.ArbitrateStreamRequest{Branches: []*pb.Branch{branch}}
		if now, key := uint64(10*(nodes+i)), "notes/"+node.Id; ledgers {
			branch.Ledger.Reads = []*pb.Read{{Key: "notes/", Prefix: true, Sequence: now}}
			branch.Ledger.Writes = []*pb.Write{{Key: key, Sequence: now + 1}}
			msg.Baselines = []*pb.Baseline{{Key: key, Sequence: now + 2}}
		}
		messages = append(messages, msg)
	}

	runtime.GC()
	start := time.Now()
	for _, msg := range messages {
		decisions, err := session.Apply(ctx, msg)
		if err != nil {
			return 0, err
		}
		if len(decisions) != 1 || decisions[0].Verdict != commit {
			return 0, fmt.Errorf("want one COMMIT, got %v", decisions)
		}
	}
	return float64(time.Since(start)) / float64(len(messages)), nil
}
