package arbiter_test

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"testing"

	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
	"github.com/merge-arbiter/arbiterd/test/casetest"
)

func chain(length, replicas int) *pb.ArbitrateRequest {
	req := &pb.ArbitrateRequest{}
	for i := range length {
		node := &pb.Node{Id: fmt.Sprintf("n%05d", i)}
		if i > 0 {
			node.DependsOn = []string{req.MergeNode}
		}
		for j := range replicas {
			req.Branches = append(req.Branches, cleanBranch(node.Id, fmt.Sprint(node.Id, ".", j), "v"))
		}
		req.Nodes, req.MergeNode = append(req.Nodes, node), node.Id
	}
	return req
}

func TestLongestChainNeedsNoStack(t *testing.T) {
	defer debug.SetMaxStack(debug.SetMaxStack(256 << 10))
	req := chain(50_000, 1)
	slices.Reverse(req.Nodes)
	decision := decide(t, req)

	var listed []string
	for _, remedy := range decision.Remedies {
		listed = append(listed, remedy.NodeId)
	}
	if len(listed) != 33 || listed[0] != "n00000" || listed[31] != "n00031" || listed[32] != req.MergeNode {
		t.Errorf("want the first 32 ancestors and the node itself, got %v", listed)
	}
}

func TestBlameIsADepthFirstWalk(t *testing.T) {
	forSeeds(t, 100, func(d dice) {
		req := &pb.ArbitrateRequest{}
		nodes, weak := map[string]*pb.Node{}, map[string]bool{}
		for _, id := range d.Perm(90) {
			node := &pb.Node{Id: fmt.Sprint("n", id), Outcome: &pb.Node_Given{Given: &pb.Given{Value: "v"}}}
			for range min(len(req.Nodes), 3) {
				node.DependsOn = append(node.DependsOn, pick(d, req.Nodes[max(0, len(req.Nodes)-12):]...).Id)
			}
			if weak[node.Id] = !d.oneIn(3); weak[node.Id] {
				node.Outcome = nil
				req.Branches = append(req.Branches, cleanBranch(node.Id, node.Id, "v"))
			}
			req.Nodes, req.MergeNode, nodes[node.Id] = append(req.Nodes, node), node.Id, node
		}

		var want, got []string
		visited := map[string]bool{}
		var walk func(id string)
		walk = func(id string) {
			visited[id] = true
			for _, dep := range slices.Sorted(slices.Values(nodes[id].DependsOn)) {
				if !visited[dep] {
					walk(dep)
				}
			}
			if weak[id] && (len(want) < 32 || id == req.MergeNode) {
				want = append(want, id)
			}
		}
		walk(req.MergeNode)
		for _, remedy := range decide(t, req).Remedies {
			got = append(got, remedy.NodeId)
		}
		if !slices.Equal(got, want) {
			t.Fatalf("got %v, want %v", got, want)
		}
	})
}

func TestSharedFaultDomainAlongALongPath(t *testing.T) {
	req := chain(200, 3)
	req.Policy = &pb.Policy{Enforce: []pb.FindingCode{pb.FindingCode_FINDING_CODE_SHARED_FAULT_DOMAIN}}
	for _, b := range req.Branches {
		b.FaultDomain = b.Id
	}
	if decision := decide(t, req); decision.Verdict != pb.Verdict_VERDICT_COMMIT {
		t.Fatalf("no domain is shared, yet: %v", decision)
	}
	for _, upstream := range []int{0, 63, 64, 300, 596} {
		req.Branches[599].FaultDomain = req.Branches[upstream].FaultDomain
		finding := findingOf(decide(t, req), pb.FindingCode_FINDING_CODE_SHARED_FAULT_DOMAIN)
		if !slices.Equal(finding.GetSubjects(), []string{req.Branches[upstream].FaultDomain}) {
			t.Errorf("sharing with branch %d gives %v", upstream, finding)
		}
	}
	req.Branches[599].Value = "dissent"
	if decision := decide(t, req); decision.Verdict != pb.Verdict_VERDICT_COMMIT {
		t.Errorf("only a dissenter shares a domain, yet: %v", decision)
	}
}

func TestExplanation(t *testing.T) {
	req := parse[pb.ArbitrateRequest](t, `merge_node:"q" explain:true policy{max_faults:0}
		nodes{id:"up" given{value:"1"}} nodes{id:"unrelated"} nodes{id:"check" cross_check_of:"q"}
		nodes{id:"q" depends_on:"up" isolation:ISOLATION_SEALED quorum{seats:2}}
		branches{id:"c1" node_id:"check" value:"a" parent_state_hash:"x"} branches{id:"c2" node_id:"check" value:"a" parent_state_hash:"y"}
		branches{id:"q1" node_id:"q" value:"a" sample_id:"1"} branches{id:"q2" node_id:"q" value:"a" sample_id:"2"}
		branches{id:"q3" node_id:"q" value:"a" sample_id:"2"} branches{id:"q4" node_id:"q" value:"b" sample_id:"4"}
		branches{id:"q5" node_id:"q" value:"a" inputs{node_id:"up" value:"2"}} branches{id:"q6" node_id:"q"}
		branches{id:"q7" node_id:"q" status:BRANCH_STATUS_FAILED} branches{id:"q8" node_id:"q" status:BRANCH_STATUS_DISCARDED}`)
	explanation := decide(t, req).Explanation
	got := fmt.Sprint(explanation.Policy.GetMaxFaults(), explanation.Policy.GetMaxBranches())
	for _, node := range explanation.Nodes {
		got += fmt.Sprint(" ", node.NodeId, ":", node.Verdict.String()[len("VERDICT_"):])
		for _, b := range node.Branches {
			got += " " + b.Standing.String()[len("STANDING_"):]
		}
	}
	const want = "0 32 check:REEXPAND VOID VOID up:COMMIT q:COMMIT ENDORSED ENDORSED DUPLICATE DISSENTED POISONED FAILED FAILED DISCARDED"
	if got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

// patience is a context whose deadline comes after it has been asked so many times.
type patience struct {
	context.Context
	left int
}

func (p *patience) Err() error {
	if p.left--; p.left < 0 {
		return context.DeadlineExceeded
	}
	return nil
}

func TestWorkStopsAtTheDeadline(t *testing.T) {
	req := chain(300, 3)
	endless := &patience{context.Background(), 1 << 30}
	if _, err := defaultArbiter(t).Arbitrate(endless, req); err != nil {
		t.Fatal(err)
	}
	checks := 1<<30 - endless.left
	if checks < len(req.Nodes) {
		t.Fatalf("the deadline was checked only %d times", checks)
	}
	for left := 0; left < checks; left += 1 + left/4 {
		ctx := &patience{context.Background(), left}
		if decision, err := defaultArbiter(t).Arbitrate(ctx, req); decision != nil || !errors.Is(err, context.DeadlineExceeded) || ctx.left < -2 {
			t.Fatalf("after %d checks: %v, %v, and %d more checks", left, decision, err, -ctx.left)
		}
	}
}

func TestDaemonDefaultsYieldToTheRequestButForEnforce(t *testing.T) {
	strict := newArbiter(t, parse[pb.Policy](t, `max_faults:2 enforce:FINDING_CODE_THIN_ANCESTOR`))
	got := strict.Policy(parse[pb.Policy](t, `max_faults:0 enforce:FINDING_CODE_EXCESS_MARGIN`))
	if got.GetMaxFaults() != 0 || len(got.Enforce) != 2 {
		t.Errorf("got %v", got)
	}
	session := strict.NewSession()
	var last []*pb.Decision
	for _, msg := range casetest.AsStream(chain(1, 3)) {
		last = apply(t, session, msg)
	}
	if last[0].Path.Required != 5 {
		t.Errorf("got %v", last)
	}
}
