package main

import (
	"fmt"

	"google.golang.org/protobuf/proto"

	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

// shape is a way in which evidence can grow.
type shape struct {
	name  string
	small int // the large size is ten times this
	want  pb.Verdict
	build func(n int) *pb.ArbitrateRequest
}

const (
	commit      = pb.Verdict_VERDICT_COMMIT
	provisional = pb.Verdict_VERDICT_PROVISIONAL
	reexpand    = pb.Verdict_VERDICT_REEXPAND
)

var shapes = []shape{
	{"nodes in a chain", 1000, commit, func(n int) *pb.ArbitrateRequest { return chain(n, 3) }},
	{"nodes, every one unsettled", 1000, provisional, func(n int) *pb.ArbitrateRequest { return chain(n, 2) }},
	{"nodes that fan in", 100, commit, fanIn},
	{"voters", 400, commit, voters},
	{"observations in each log", 1000, commit, func(n int) *pb.ArbitrateRequest { return logs(n, pb.HistoryRule_HISTORY_RULE_SAME_HISTORY) }},
	{"observations in free order", 1000, commit, func(n int) *pb.ArbitrateRequest { return logs(n, pb.HistoryRule_HISTORY_RULE_SAME_WORLD) }},
	{"voters on one hot key", 400, commit, hotKey},
	{"nodes that scan one prefix", 1000, commit, scanningChain},
	{"voters entangled by scans", 200, reexpand, entangledScans},
	{"checkpoints in depth", 10_000, reexpand, deepCheckpoints},
}

func voter(node string, i int, deps ...string) *pb.Branch {
	id := fmt.Sprint(node, ".", i)
	b := &pb.Branch{Id: id, NodeId: node, Value: "approve", SampleId: "sample-" + id, ParentStateHash: "state", History: &pb.History{}, Ledger: &pb.Ledger{}}
	for _, dep := range deps {
		b.Inputs = append(b.Inputs, &pb.Input{NodeId: dep, Value: "approve"})
	}
	return b
}

func addNode(req *pb.ArbitrateRequest, replicas int, deps ...string) {
	req.MergeNode = fmt.Sprint("n", len(req.Nodes))
	req.Nodes = append(req.Nodes, &pb.Node{Id: req.MergeNode, DependsOn: deps})
	for i := range replicas {
		req.Branches = append(req.Branches, voter(req.MergeNode, i, deps...))
	}
}

func voters(n int) *pb.ArbitrateRequest {
	req := &pb.ArbitrateRequest{}
	addNode(req, n)
	return req
}

func chain(n, replicas int) *pb.ArbitrateRequest {
	req := voters(replicas)
	for range n - 1 {
		addNode(req, replicas, req.MergeNode)
	}
	return req
}

func fanIn(n int) *pb.ArbitrateRequest {
	req := &pb.ArbitrateRequest{}
	var deps []string
	for range n {
		addNode(req, 3)
		deps = append(deps, req.MergeNode)
	}
	addNode(req, 5, deps...)
	return req
}

func logs(n int, rule pb.HistoryRule) *pb.ArbitrateRequest {
	req := voters(5)
	req.Policy = &pb.Policy{HistoryRule: rule}
	for i, b := range req.Branches {
		for call := range n {
			if rule == pb.HistoryRule_HISTORY_RULE_SAME_WORLD {
				call = (call + 7*i) % n
			}
			b.History.Observations = append(b.History.Observations, &pb.Observation{Key: fmt.Sprintf("get(%d)", call), Digest: fmt.Sprintf("%064x", call)})
		}
	}
	return req
}

// hotKey has every voter write one key and read its own write back.
func hotKey(n int) *pb.ArbitrateRequest {
	req := voters(n)
	for i, b := range req.Branches {
		b.Ledger.Writes = []*pb.Write{{Key: "hot", Sequence: uint64(2*i + 1)}}
		b.Ledger.Reads = []*pb.Read{{Key: "hot", Sequence: uint64(2*i + 2)}}
	}
	return req
}

// scanningChain has every voter scan all the notes so far and then leave one, for which a baseline vouches.
func scanningChain(n int) *pb.ArbitrateRequest {
	req := chain(n, 3)
	for i, b := range req.Branches {
		key, start := "notes/"+b.NodeId, uint64(i/3*10)
		b.Ledger.Reads = []*pb.Read{{Key: "notes/", Prefix: true, Sequence: start + 1}, {Key: key, Prefix: true, Sequence: start + 2}}
		b.Ledger.Writes = []*pb.Write{{Key: key, Sequence: start + 3}}
		if i%3 == 0 {
			req.Baselines = append(req.Baselines, &pb.Baseline{Key: key, Sequence: start + 4})
		}
	}
	return req
}

// entangledScans has every voter see every other's write.
func entangledScans(n int) *pb.ArbitrateRequest {
	req := voters(n)
	req.Policy = &pb.Policy{MaxBranches: proto.Uint32(4096)}
	for i, b := range req.Branches {
		b.Ledger.Writes = []*pb.Write{{Key: "scratch/" + b.Id, Sequence: uint64(i + 1), Reversible: true}}
		b.Ledger.Reads = []*pb.Read{{Key: "scratch/", Prefix: true, Sequence: uint64(n + i + 1)}}
	}
	return req
}

// deepCheckpoints forks the voters from the tips of two long lines of states.
func deepCheckpoints(n int) *pb.ArbitrateRequest {
	req := voters(4)
	for i, b := range req.Branches[:2] {
		tip := "state"
		for depth := range n / 2 {
			hash := fmt.Sprint("state-", i, "-", depth)
			req.Checkpoints, tip = append(req.Checkpoints, &pb.Checkpoint{Hash: hash, ParentHash: tip}), hash
		}
		b.ParentStateHash = tip
	}
	return req
}
