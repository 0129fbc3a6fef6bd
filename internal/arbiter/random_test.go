package arbiter_test

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

type dice struct{ *rand.Rand }

func (d dice) oneIn(n int) bool { return d.IntN(n) == 0 }

func pick[T any](d dice, options ...T) T { return options[d.IntN(len(options))] }

// forSeeds runs a property, and names the seed that breaks it.
func forSeeds(t *testing.T, seeds uint64, property func(dice)) {
	t.Helper()
	var seed uint64
	defer func() {
		if t.Failed() {
			t.Logf("last seed: %d", seed)
		}
	}()
	for seed = range seeds {
		property(dice{rand.New(rand.NewPCG(seed, 0))})
	}
}

// summarized stands for the lane of a summary, which names no input from a draft.
const summarized = -1

// messyRequest is valid and may have anything wrong with it. How much varies, so that every verdict is common.
func messyRequest(d dice) *pb.ArbitrateRequest {
	rarely := pick(d, 4, 12, 40, 200)
	req := &pb.ArbitrateRequest{Explain: true, Policy: &pb.Policy{
		MaxFaults:   proto.Uint32(pick[uint32](d, 0, 1, 1)),
		HistoryRule: pb.HistoryRule(d.IntN(3)),
		ValueMatch:  pb.ValueMatch(d.IntN(5)),
		MaxBranches: proto.Uint32(pick[uint32](d, 5, 32, 32)),
	}}
	for code := pb.FindingCode_FINDING_CODE_EXCESS_MARGIN; code <= pb.FindingCode_FINDING_CODE_SHARED_FAULT_DOMAIN; code++ {
		if d.oneIn(8) {
			req.Policy.Enforce = append(req.Policy.Enforce, code)
		}
	}
	if d.oneIn(8) {
		req.Policy.Quorum = &pb.Quorum{Lead: 2}
	}
	value := func() string {
		if d.oneIn(rarely / 2) {
			return pick(d, "2", "2", "1.0", " 1", "x", "")
		}
		return "1"
	}
	written := map[string][]string{} // the ids of each draft's branches
	inputs := func(node *pb.Node, lane int) (named []*pb.Input) {
		for _, dep := range node.DependsOn {
			switch texts := written[dep]; {
			case d.oneIn(rarely), texts != nil && lane == summarized:
			case texts == nil:
				named = append(named, &pb.Input{NodeId: dep, Value: value()})
			case d.oneIn(rarely):
				named = append(named, &pb.Input{NodeId: dep, Value: value(), BranchId: pick(d, pick(d, texts...), "")})
			default:
				named = append(named, &pb.Input{NodeId: dep, BranchId: texts[lane%len(texts)]})
			}
		}
		return named
	}
	hasDrafts := d.oneIn(2)

	ids := d.Perm(6)[:1+d.IntN(6)]
	for _, id := range ids {
		node := &pb.Node{Id: fmt.Sprint("n", id), Isolation: pick[pb.Isolation](d, 0, 0, 1, 2), FirstSequence: pick[uint64](d, 0, 4, 9, 20)}
		for _, above := range req.Nodes {
			if d.oneIn(2) {
				node.DependsOn = append(node.DependsOn, above.Id)
			}
		}
		if d.oneIn(12) {
			node.MaxBranches = proto.Uint32(pick[uint32](d, 4, 40))
		}
		if d.oneIn(5) {
			node.Quorum = pick(d, &pb.Quorum{Lead: 1}, &pb.Quorum{Lead: 3}, &pb.Quorum{Seats: 2, Of: 3, Lead: 2}, &pb.Quorum{Seats: 2}, &pb.Quorum{Seats: 1, Of: 1}, &pb.Quorum{Seats: 5, Of: 8})
		}
		if d.oneIn(rarely) {
			node.RequiredObservations = []string{"k1"}
		}
		switch d.IntN(8) {
		case 0:
			node.Outcome = &pb.Node_Given{Given: &pb.Given{Value: value(), Inputs: inputs(node, 0)}}
		case 1:
			replicas := pick[uint32](d, 2, 3, 3, 5)
			node.Outcome = &pb.Node_Summary{Summary: &pb.Summary{Value: "1", Inputs: inputs(node, summarized), Replicas: replicas, Support: replicas - pick[uint32](d, 0, 1, 2)}}
			if summary := node.GetSummary(); d.oneIn(2) {
				summary.RunnerUp = proto.Uint32(d.Uint32N(1 + replicas - summary.Support))
			}
		default:
			if node.Draft = hasDrafts && d.oneIn(2); node.Draft && d.oneIn(6) {
				node.MaxFaults = proto.Uint32(0)
			}
			branches := pick(d, 1, 3, 3, 3, 4, 5, 5)
			node.Launched = uint32(pick(d, 0, branches, branches, branches+1))
			dissents, inDomains := d.oneIn(12), d.oneIn(6)
			for i := range branches {
				branch := messyBranch(d, rarely, fmt.Sprint(node.Id, ".", i))
				branch.NodeId, branch.Value, branch.Inputs = node.Id, value(), inputs(node, i)
				if node.Draft {
					written[node.Id] = append(written[node.Id], branch.Id)
				}
				if dissents {
					branch.Value = "2"
				}
				if inDomains {
					branch.FaultDomain = fmt.Sprint("zone", i+d.IntN(2)*5)
				}
				req.Branches = append(req.Branches, branch)
			}
		}
		req.Nodes = append(req.Nodes, node)
	}
	// An earlier node may check a later one, as that closes no cycle.
	for i, node := range req.Nodes[:len(req.Nodes)-1] {
		if checked := pick(d, req.Nodes[i+1:]...); d.oneIn(4) && node.Outcome == nil && checked.GetGiven() == nil && !node.Draft && !checked.Draft {
			node.CrossCheckOf = checked.Id
		}
	}
	req.MergeNode = req.Nodes[len(req.Nodes)-1].Id
	req.Checkpoints = []*pb.Checkpoint{{Hash: "s1", ParentHash: "s0"}, {Hash: "s2", ParentHash: "s0"}, {Hash: "s0", ParentHash: "root"}}
	for range d.IntN(4) {
		req.Baselines = append(req.Baselines, &pb.Baseline{Key: randomKey(d), Sequence: 1 + d.Uint64N(12)})
	}
	return req
}

func messyBranch(d dice, rarely int, id string) *pb.Branch {
	b := &pb.Branch{
		Id: id, SampleId: id, ParentStateHash: "s1",
		History: &pb.History{Observations: []*pb.Observation{{Key: "k0", Digest: "d"}, {Key: "k1", Digest: "d"}}},
		Ledger:  randomLedger(d, rarely),
		Latency: durationpb.New(time.Duration(pick(d, 1, 1, 4, 5)) * time.Second),
	}
	for _, spoil := range []func(){
		func() { b.Status = pick[pb.BranchStatus](d, 2, 3) },
		func() { b.SampleId = pick(d, "", "cached", "cached") },
		func() { b.SampleIds = []string{pick(d, "cached", "p"), pick(d, "p", "q")} },
		func() {
			b.Targets = []*pb.Target{{Name: "to", Value: pick(d, "x", "y"), Vouched: d.oneIn(2), Origin: pick(d, "", "mail")}, {Name: "id", Vouched: d.oneIn(2)}}
		},
		func() { b.FaultDomain = pick(d, "x", "y") },
		func() { b.ParentStateHash = pick(d, "", "s2") },
		func() { b.Ledger = nil },
		func() {
			b.History = pick(d, nil, &pb.History{}, &pb.History{Observations: []*pb.Observation{{Key: "k1", Digest: "e", Unused: d.oneIn(2)}}})
		},
	} {
		if d.oneIn(rarely * 2) {
			spoil()
		}
	}
	return b
}

func randomKey(d dice) string { return pick(d, "a", "ab", "abc", "ac", "b") }

// randomLedger uses few keys and a short clock, so that overlaps and equal sequences are common.
func randomLedger(d dice, rarely int) *pb.Ledger {
	sequence := func() uint64 {
		if d.oneIn(4 * rarely) {
			return 0
		}
		return 1 + d.Uint64N(12)
	}
	ledger := &pb.Ledger{}
	for range d.IntN(3) {
		read := &pb.Read{Key: randomKey(d), Sequence: sequence(), Prefix: d.oneIn(2)}
		if read.Prefix && d.oneIn(5) {
			read.Key = ""
		}
		ledger.Reads = append(ledger.Reads, read)
	}
	for range 4 {
		if d.oneIn(rarely) {
			ledger.Writes = append(ledger.Writes, &pb.Write{Key: randomKey(d), Sequence: sequence(), Reversible: !d.oneIn(4)})
		}
	}
	return ledger
}
