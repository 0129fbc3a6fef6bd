package arbiter_test

import (
	"fmt"
	"slices"
	"testing"

	"google.golang.org/protobuf/proto"

	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
	"github.com/merge-arbiter/arbiterd/test/casetest"
)

// The promise "Stream = call" is in stream_test.go, and "Repairable" in repairable_test.go.

const right, wrong = "right", "wrong"

// randomGraph returns voted nodes in which every node is an ancestor of the last.
func randomGraph(d dice) *pb.ArbitrateRequest {
	req := &pb.ArbitrateRequest{}
	for i := range 1 + d.IntN(5) {
		node := &pb.Node{Id: fmt.Sprint("n", i), MaxFaults: proto.Uint32(pick[uint32](d, 0, 1, 1, 2))}
		for j, above := range req.Nodes {
			if j == i-1 || d.oneIn(3) {
				node.DependsOn = append(node.DependsOn, above.Id)
			}
		}
		req.Nodes, req.MergeNode = append(req.Nodes, node), node.Id
	}
	return req
}

// Up to f seats of each node collude, a cache replays them, and whoever consumes a wrong value is wrong too.
func TestSound(t *testing.T) {
	commits, temptations := 0, 0
	forSeeds(t, 6000, func(d dice) {
		req := randomGraph(d)
		produced := map[string][]string{}
		for i, node := range req.Nodes {
			consume := func() (inputs []*pb.Input, value string) {
				value = right
				for _, dep := range node.DependsOn {
					taken := pick(d, produced[dep]...)
					if taken == wrong {
						value = wrong
					}
					if !d.oneIn(8) {
						inputs = append(inputs, &pb.Input{NodeId: dep, Value: taken})
					}
				}
				return inputs, value
			}
			if d.oneIn(6) {
				inputs, value := consume()
				node.Outcome, produced[node.Id] = &pb.Node_Given{Given: &pb.Given{Value: value, Inputs: inputs}}, []string{value}
				continue
			}
			if d.oneIn(4) {
				node.Quorum = pick(d, &pb.Quorum{Seats: 1}, &pb.Quorum{Seats: 1, Of: 4}, &pb.Quorum{Lead: 1}, &pb.Quorum{Lead: 2})
			}
			if last := req.Nodes[len(req.Nodes)-1]; i+1 < len(req.Nodes) && d.oneIn(8) {
				node.CrossCheckOf = last.Id
			}
			for seat := range 1 + d.IntN(2*int(node.GetMaxFaults())+3) {
				faulty, copies := seat < int(node.GetMaxFaults()) && !d.oneIn(3), pick(d, 1, 1, 1, 3)
				for copy := range copies {
					inputs, value := consume()
					if faulty {
						value = wrong
					}
					b := cleanBranch(node.Id, fmt.Sprint(node.Id, ".", seat, ".", copy), value, inputs...)
					if copies > 1 {
						b.FaultDomain = fmt.Sprint("seat", seat)
					}
					produced[node.Id] = append(produced[node.Id], value)
					node.Launched++
					if b.Status = pick[pb.BranchStatus](d, 0, 0, 0, 0, 0, 0, 0, 1, 2, 3); !d.oneIn(15) {
						req.Branches = append(req.Branches, b)
					}
				}
			}
		}
		if req.Nodes[len(req.Nodes)-1].GetGiven() != nil {
			for _, node := range req.Nodes {
				node.CrossCheckOf = ""
			}
		}
		switch decision := decide(t, req); {
		case decision.Value == wrong:
			t.Fatalf("committed a wrong value: %v", req)
		case decision.Value == right:
			commits++
		case decision.Candidate == wrong:
			temptations++
		}
	})
	if commits < 300 || temptations < 100 {
		t.Errorf("%d commits and %d wrong majorities held back are too few to show anything", commits, temptations)
	}
}

// healthyRequest has clean evidence, and 2f+1 seats or more and a majority at every node.
func healthyRequest(d dice) *pb.ArbitrateRequest {
	req := randomGraph(d)
	for _, node := range req.Nodes {
		seats := 2*int(node.GetMaxFaults()) + 1 + d.IntN(3)
		majority := seats/2 + 1 + d.IntN(seats-seats/2)
		for i, seat := range d.Perm(seats) {
			b := cleanBranch(node.Id, fmt.Sprint(node.Id, ".", seat), right)
			if i >= majority {
				b.Value, b.Status = pick(d, wrong, "other", ""), pick[pb.BranchStatus](d, 1, 1, 2)
			}
			for _, dep := range node.DependsOn {
				b.Inputs = append(b.Inputs, &pb.Input{NodeId: dep, Value: right})
			}
			b.Ledger = &pb.Ledger{Reads: []*pb.Read{{Key: "shared/", Prefix: true, Sequence: 9}}, Writes: []*pb.Write{{Key: b.Id, Sequence: 1}}}
			req.Branches = append(req.Branches, b)
		}
	}
	return req
}

func TestLive(t *testing.T) {
	forSeeds(t, 1000, func(d dice) {
		req := healthyRequest(d)
		if decision := decide(t, req); decision.Value != right || len(decision.Contamination) > 0 {
			t.Fatalf("%v\ngot %v", req, decision)
		}
	})
}

func TestOrderFree(t *testing.T) {
	codes := map[pb.FindingCode]bool{}
	forSeeds(t, 4000, func(d dice) {
		req := messyRequest(d)
		want := decide(t, req)
		if got := decide(t, casetest.Shuffled(req, d.Rand)); !proto.Equal(got, want) {
			t.Fatalf("%v\n got %v\nwant %v", req, got, want)
		}
		for _, finding := range want.Findings {
			codes[finding.Code] = true
		}
	})
	if len(codes) < len(pb.FindingCode_name)-3 {
		t.Errorf("the requests met only these findings: %v", codes)
	}
}

func TestEvidenceBound(t *testing.T) {
	forSeeds(t, 2000, func(d dice) {
		req := healthyRequest(d)
		voters := slices.DeleteFunc(slices.Clone(req.Branches), func(b *pb.Branch) bool {
			return b.Value == "" || b.Status == pb.BranchStatus_BRANCH_STATUS_FAILED
		})
		voter := pick(d, voters...)
		removals := []func(){
			func() { voter.SampleId = "" },
			func() { voter.ParentStateHash = "" },
			func() { voter.History = nil },
			func() { voter.Ledger = nil },
		}
		for i, input := range voter.Inputs {
			if slices.ContainsFunc(req.Branches, func(b *pb.Branch) bool { return b.NodeId == input.NodeId && b.Value != right }) {
				removals = append(removals, func() { voter.Inputs = slices.Delete(voter.Inputs, i, i+1) })
			}
		}
		pick(d, removals...)()
		if decision := decide(t, req); decision.Verdict != pb.Verdict_VERDICT_PROVISIONAL || decision.Value != "" {
			t.Fatalf("%v lacks evidence, yet: %v", voter, decision)
		}
	})
}
