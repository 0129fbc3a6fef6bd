package arbiter_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/merge-arbiter/arbiterd/internal/arbiter"
	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

// laneGraph is mostly drafts whose branches mostly keep to their lanes, so that one crossing decides.
func laneGraph(d dice) *pb.ArbitrateRequest {
	req := &pb.ArbitrateRequest{Explain: true}
	rarely, written := pick(d, 4, 10, 30), map[string][]string{}
	for i := range 2 + d.IntN(7) {
		node := &pb.Node{Id: fmt.Sprint("n", i), Draft: !d.oneIn(6)}
		for j, above := range req.Nodes {
			if j == i-1 && !d.oneIn(4) || d.oneIn(3) {
				node.DependsOn = append(node.DependsOn, above.Id)
			}
		}
		inputs := func(lane int) (named []*pb.Input) {
			for _, dep := range node.DependsOn {
				if texts := written[dep]; len(texts) > 1 && d.oneIn(rarely) {
					named = append(named, &pb.Input{NodeId: dep, BranchId: pick(d, texts...)})
				} else if len(texts) > 1 || len(texts) == 1 && d.oneIn(2) {
					named = append(named, &pb.Input{NodeId: dep, BranchId: texts[lane%len(texts)]})
				}
			}
			return named
		}
		req.Nodes, req.MergeNode = append(req.Nodes, node), node.Id
		if d.oneIn(2 * rarely) {
			node.Draft, node.Outcome = false, &pb.Node_Given{Given: &pb.Given{Value: "1", Inputs: inputs(0)}}
			continue
		}
		if d.oneIn(5) {
			node.MaxFaults = proto.Uint32(0)
		}
		width := 5
		if d.oneIn(rarely) {
			width = 1 + d.IntN(6)
		}
		for lane := range width {
			b := cleanBranch(node.Id, fmt.Sprint(node.Id, ".", lane), "1", inputs(lane)...)
			if d.oneIn(rarely) {
				b.SampleIds = []string{pick(d, "cached", "replayed")}
			}
			if d.oneIn(rarely) {
				b.FaultDomain = pick(d, "x", "y")
			}
			if req.Branches = append(req.Branches, b); lane > 1 && d.oneIn(rarely) {
				b.Status = pb.BranchStatus_BRANCH_STATUS_DISCARDED
			} else if node.Draft {
				written[node.Id] = append(written[node.Id], b.Id)
			}
		}
	}
	return req
}

// laneTwin follows the rule for lanes word for word, with none of its shortcuts.
type laneTwin struct {
	req   *pb.ArbitrateRequest
	seats map[string]uint32 // by branch id
}

func joinsLanes(n *pb.Node) bool { return n.Draft && (n.MaxFaults == nil || *n.MaxFaults > 0) }

func (l laneTwin) branchesOf(nodeID string) []*pb.Branch {
	return slices.DeleteFunc(slices.Clone(l.req.Branches), func(b *pb.Branch) bool { return b.NodeId != nodeID })
}

// walk adds all that a consumer's walk reaches, and reports whether that is any draft which joins lanes.
func (l laneTwin) walk(node *pb.Node, inputs []*pb.Input, reached map[string]bool) (inLane bool) {
	for _, dep := range l.req.Nodes {
		if !slices.Contains(node.DependsOn, dep.Id) {
			continue
		}
		if dep.GetGiven() != nil {
			inLane = l.walk(dep, dep.GetGiven().Inputs, reached) || inLane
		}
		branches := l.branchesOf(dep.Id)
		for _, b := range branches {
			consumed := len(branches) == 1 || slices.ContainsFunc(inputs, func(in *pb.Input) bool { return in.BranchId == b.Id })
			if dep.Draft && consumed && l.visit(dep, b, reached) {
				inLane, reached[fmt.Sprint("seat ", dep.Id, " ", l.seats[b.Id])] = true, true
			}
		}
	}
	return inLane
}

func (l laneTwin) visit(node *pb.Node, b *pb.Branch, reached map[string]bool) (inLane bool) {
	for _, id := range append([]string{b.SampleId}, b.SampleIds...) {
		if joinsLanes(node) {
			reached["sample "+id] = true
		}
	}
	return l.walk(node, b.Inputs, reached) || joinsLanes(node)
}

// seat numbers the seats of a node whose ancestors have theirs.
func (l laneTwin) seat(node *pb.Node) {
	type seat struct {
		reached map[string]bool
		members []string
	}
	var seats []seat
	for _, b := range l.branchesOf(node.Id) {
		if b.Status == pb.BranchStatus_BRANCH_STATUS_DISCARDED {
			continue
		}
		own := seat{map[string]bool{}, []string{b.Id}}
		if l.visit(node, b, own.reached); b.FaultDomain != "" && (!node.Draft || joinsLanes(node)) {
			own.reached["domain "+b.FaultDomain] = true
		}
		seats = slices.DeleteFunc(seats, func(other seat) bool {
			meets := slices.ContainsFunc(slices.Collect(maps.Keys(own.reached)), func(mark string) bool { return other.reached[mark] })
			if meets {
				maps.Copy(own.reached, other.reached)
				own.members = append(own.members, other.members...)
			}
			return meets
		})
		seats = append(seats, own)
	}
	slices.SortFunc(seats, func(a, b seat) int { return strings.Compare(slices.Min(a.members), slices.Min(b.members)) })
	for i, s := range seats {
		for _, id := range s.members {
			l.seats[id] = uint32(i + 1)
		}
	}
}

func TestLanesAreThoseOfTheNaiveTwin(t *testing.T) {
	byLanes := map[uint32]int{}
	forSeeds(t, 2500, func(d dice) {
		req := laneGraph(d)
		twin := laneTwin{req, map[string]uint32{}}
		for _, node := range req.Nodes {
			twin.seat(node)
		}
		for _, node := range decide(t, req).Explanation.Nodes {
			branches := twin.branchesOf(node.NodeId)
			declared := req.Nodes[slices.IndexFunc(req.Nodes, func(n *pb.Node) bool { return n.Id == node.NodeId })]
			inLanes, lanes := len(branches) > 0 && twin.visit(declared, branches[0], map[string]bool{}), uint32(0)
			for _, b := range node.Branches {
				if want := twin.seats[b.BranchId]; inLanes && b.Lane != want || !inLanes && b.Lane != 0 {
					t.Fatalf("%s is in lane %d, and the twin says %d: %v", b.BranchId, b.Lane, want, req)
				}
				lanes = max(lanes, b.Lane)
			}
			byLanes[lanes]++
		}
	})
	for lanes := range uint32(6) {
		if byLanes[lanes] < 100 {
			t.Errorf("nodes by their number of lanes are too alike: %v", byLanes)
		}
	}
}

// lanesThrough returns sound lanes through a chain of drafts, of which the last node is a vote.
func lanesThrough(lanes int, ids ...string) *pb.ArbitrateRequest {
	req := &pb.ArbitrateRequest{MergeNode: ids[len(ids)-1]}
	for i, id := range ids {
		req.Nodes = append(req.Nodes, &pb.Node{Id: id, Draft: i+1 < len(ids), DependsOn: ids[max(0, i-1):i:i]})
		for lane := range lanes {
			b := cleanBranch(id, fmt.Sprint(id, lane), "v")
			if i > 0 {
				b.Inputs = []*pb.Input{{NodeId: ids[i-1], BranchId: fmt.Sprint(ids[i-1], lane)}}
			}
			req.Branches = append(req.Branches, b)
		}
	}
	return req
}

func branchIn(req *pb.ArbitrateRequest, id string) *pb.Branch {
	return req.Branches[slices.IndexFunc(req.Branches, func(b *pb.Branch) bool { return b.Id == id })]
}

func TestTheDraftWhereLanesMeetIsNamedAndRepairedFirst(t *testing.T) {
	req := lanesThrough(3, "summary", "plan", "decide")
	branchIn(req, "plan1").Inputs[0].BranchId = "summary0"
	got := decide(t, req)
	shared := got.Findings[len(got.Findings)-1]
	if got.Path.WeakestNode != "plan" || !slices.Equal(shared.Subjects, []string{"summary"}) || !slices.Equal(shared.BranchIds, []string{"decide0", "decide1"}) {
		t.Errorf("got %v", got)
	}
	want := parse[pb.Decision](t, `remedies{action:ACTION_ADD_REPLICAS node_id:"plan" branches:1 from_state:"s1" fresh_inputs:"summary"}
		remedies{action:ACTION_ADD_REPLICAS node_id:"decide" branches:1 from_state:"s1" fresh_inputs:["summary","plan"]}`)
	if !proto.Equal(&pb.Decision{Remedies: got.Remedies}, want) {
		t.Errorf("got %v", got.Remedies)
	}
	if got := decide(t, lanesThrough(1, "summary", "plan", "decide")); got.Path.WeakestNode != "summary" {
		t.Errorf("the topmost of equally thin drafts is the weakest: %v", got.Path)
	}
}

func TestADiscardedVoterNoLongerJoinsLanes(t *testing.T) {
	req := lanesThrough(3, "summary", "decide")
	req.Nodes, req.Nodes[1].DependsOn = append(req.Nodes, &pb.Node{Id: "notes", Draft: true}), []string{"notes", "summary"}
	for lane := range 3 {
		req.Branches = append(req.Branches, cleanBranch("notes", fmt.Sprint("notes", lane), "v"))
		voter := branchIn(req, fmt.Sprint("decide", lane))
		voter.Inputs = append(voter.Inputs, &pb.Input{NodeId: "notes", BranchId: fmt.Sprint("notes", lane)})
	}
	bridge := cleanBranch("decide", "bridge", "", &pb.Input{NodeId: "summary", BranchId: "summary0"}, &pb.Input{NodeId: "notes", BranchId: "notes1"})
	req.Branches = append(req.Branches, bridge)
	got := decide(t, req)
	if remedy := got.Remedies[0]; got.Count.Replicas != 2 || remedy.Branches != 0 || !slices.Equal(remedy.Discard, []string{"bridge"}) {
		t.Errorf("discarding the branch that joins two lanes is the whole repair: %v", got)
	}
}

func TestLanesAreJudgedUnderSameWorldUnlessTheNodeOrAFloorSaysOtherwise(t *testing.T) {
	sameHistory := pb.HistoryRule_HISTORY_RULE_SAME_HISTORY
	for i, id := range []string{"summary", "decide"} {
		req := lanesThrough(3, "summary", "decide")
		req.Policy = &pb.Policy{HistoryRule: sameHistory}
		branchIn(req, id+"0").History = parse[pb.History](t, `observations{key:"look" digest:"x"}`)
		if got := decide(t, req); got.Verdict != pb.Verdict_VERDICT_COMMIT {
			t.Errorf("%s may explore freely: %v", id, got)
		}
		if got := underFloor(t, req, &pb.Policy{HistoryRule: sameHistory}); findingOf(got, pb.FindingCode_FINDING_CODE_HISTORY_DIVERGED).GetNodeId() != id {
			t.Errorf("the floor must hold at %s: %v", id, got)
		}
		req.Nodes[i].HistoryRule = sameHistory
		if got := decide(t, req); findingOf(got, pb.FindingCode_FINDING_CODE_HISTORY_DIVERGED).GetNodeId() != id || got.Verdict == pb.Verdict_VERDICT_COMMIT {
			t.Errorf("the rule of %s must hold: %v", id, got)
		}
	}
}

func underFloor(t *testing.T, req *pb.ArbitrateRequest, floor *pb.Policy) *pb.Decision {
	t.Helper()
	rules, err := defaultArbiter(t).With(nil, floor)
	if err != nil {
		t.Fatal(err)
	}
	decision, err := rules.Arbitrate(t.Context(), req)
	if err != nil {
		t.Fatal(err)
	}
	return decision
}

// oneLane has three voters on the first of three summaries.
func oneLane() *pb.ArbitrateRequest {
	req := lanesThrough(3, "summary", "decide")
	for _, voter := range req.Branches[3:] {
		voter.Inputs[0].BranchId = "summary0"
	}
	return req
}

func TestAFloorOverrulesTrustInADraft(t *testing.T) {
	req := oneLane()
	req.Nodes[0].MaxFaults = proto.Uint32(0)
	if got := decide(t, req); got.Verdict != pb.Verdict_VERDICT_COMMIT {
		t.Errorf("got %v", got)
	}
	got := underFloor(t, req, &pb.Policy{MaxFaults: proto.Uint32(1)})
	if got.Verdict != pb.Verdict_VERDICT_PROVISIONAL || got.Count.Replicas != 1 || !slices.Equal(got.Raised, []string{"max_faults"}) {
		t.Errorf("got %v", got)
	}
}

func TestOneCheckOfTheSameDraftLiftsNothing(t *testing.T) {
	req := oneLane()
	checker := &pb.Node{Id: "check", CrossCheckOf: "decide", MaxFaults: proto.Uint32(0)}
	check := cleanBranch("check", "check0", "v")
	req.Nodes, req.Branches = append(req.Nodes, checker), append(req.Branches, check)
	if got := decide(t, req); got.Verdict != pb.Verdict_VERDICT_COMMIT {
		t.Errorf("a check that avoids the draft must lift the vote: %v", got)
	}
	checker.DependsOn, check.Inputs = []string{"summary"}, []*pb.Input{{NodeId: "summary", BranchId: "summary0"}}
	if got := decide(t, req); got.Verdict != pb.Verdict_VERDICT_PROVISIONAL || findingOf(got, pb.FindingCode_FINDING_CODE_CROSS_CHECK_UNSETTLED) == nil {
		t.Errorf("got %v", got)
	}
}

func TestAGivenNodeCommitsBelowATrustedDraftOnly(t *testing.T) {
	req := lanesThrough(3, "summary", "decide")
	req.Nodes, req.MergeNode = append(req.Nodes, parse[pb.Node](t, `id:"pay" depends_on:"summary" given{value:"4800" inputs{node_id:"summary" branch_id:"summary0"}}`)), "pay"
	if got := decide(t, req); got.Verdict != pb.Verdict_VERDICT_PROVISIONAL || got.Value != "" {
		t.Errorf("got %v", got)
	}
	req.Nodes[0].MaxFaults = proto.Uint32(0)
	if got := decide(t, req); got.Value != "4800" {
		t.Errorf("got %v", got)
	}
}

func TestADraftsOnlyBranchIsAssumedUntilAnotherIsLaunched(t *testing.T) {
	session := defaultArbiter(t).NewSession()
	verdictAfter := func(message string) (pb.Verdict, *pb.Decision) {
		decisions := apply(t, session, parse[pb.ArbitrateStreamRequest](t, `decide:"v" `+message))
		return decisions[len(decisions)-1].Verdict, decisions[len(decisions)-1]
	}
	const draft = `nodes{id:"d" draft:true isolation:ISOLATION_SEALED `
	if verdict, got := verdictAfter(`policy{max_faults:0} ` + draft + `} nodes{id:"v" depends_on:"d" isolation:ISOLATION_SEALED}
		branches{id:"d1" node_id:"d" value:"text" sample_id:"1"} branches{id:"v1" node_id:"v" value:"x" sample_id:"2"}`); verdict != pb.Verdict_VERDICT_COMMIT {
		t.Fatalf("got %v", got)
	}
	if _, got := verdictAfter(draft + `launched:2}`); findingOf(got, pb.FindingCode_FINDING_CODE_INPUT_UNKNOWN) == nil {
		t.Fatalf("got %v", got)
	}
	if verdict, got := verdictAfter(`branches{id:"v1" node_id:"v" value:"x" sample_id:"2" inputs{node_id:"d" branch_id:"d1"}}`); verdict != pb.Verdict_VERDICT_COMMIT {
		t.Fatalf("got %v", got)
	}
	if _, got := verdictAfter(`discard:"d1"`); findingOf(got, pb.FindingCode_FINDING_CODE_REJECTED_INPUT) == nil {
		t.Fatalf("got %v", got)
	}
}

func TestLanesThatWouldTakeTooLongToFindAreRefused(t *testing.T) {
	// Each draft consumes the two before it, which rules out one shortcut.
	var ids []string
	for i := range 3000 {
		ids = append(ids, fmt.Sprint("d", i, "."))
	}
	req := lanesThrough(3, ids...)
	for i, b := range req.Branches[6:] {
		req.Nodes[2+i/3].DependsOn = ids[i/3 : i/3+2]
		b.Inputs = append(b.Inputs, &pb.Input{NodeId: ids[i/3], BranchId: req.Branches[i].Id})
	}
	if got := decide(t, req); got.Verdict != pb.Verdict_VERDICT_COMMIT {
		t.Fatalf("lanes that share nothing commit at any length: %v", got)
	}
	branchIn(req, ids[2500]+"0").Inputs[0].BranchId = ids[2499] + "1"
	if got := decide(t, req); got.Count.Replicas != 2 {
		t.Fatalf("two lanes that cross are one from there on: %v", got.Count)
	}
	// A draft beside the chain mixes the lanes at its top, which rules out the other shortcut.
	req.Nodes = append(req.Nodes, &pb.Node{Id: "aside", Draft: true, DependsOn: ids[:2]})
	req.Branches = append(req.Branches, cleanBranch("aside", "mix", "v", &pb.Input{NodeId: ids[0], BranchId: ids[0] + "0"}, &pb.Input{NodeId: ids[1], BranchId: ids[1] + "1"}))
	_, err := defaultArbiter(t).Arbitrate(t.Context(), req)
	if tooLarge := wantRefusal(t, err, "", "vote on a step in between"); !tooLarge {
		t.Errorf("got %v", err)
	}
}

func TestAStreamOverturnsAVoteWhoseLanesTurnOutToMeet(t *testing.T) {
	req := lanesThrough(3, "summary", "plan", "decide")
	req.Branches = append(req.Branches, cleanBranch("summary", "summary3", "v"), cleanBranch("plan", "plan3", "v", &pb.Input{NodeId: "summary", BranchId: "summary3"}))
	session := defaultArbiter(t).NewSession()
	if got := apply(t, session, arbiter.AsMessage(req))[0]; got.Verdict != pb.Verdict_VERDICT_COMMIT {
		t.Fatalf("got %v", got)
	}
	// Both drafts keep three seats, so nothing changes for them but their lanes.
	copied := proto.CloneOf(branchIn(req, "summary1"))
	copied.SampleIds = []string{"summary0"}
	if got := apply(t, session, &pb.ArbitrateStreamRequest{Branches: []*pb.Branch{copied}}); len(got) != 1 || got[0].Count.Replicas != 2 {
		t.Errorf("got %v", got)
	}
}

func TestAValueDoesNotNameADraftsBranch(t *testing.T) {
	req := lanesThrough(3, "summary", "decide")
	branchIn(req, "decide1").Inputs = []*pb.Input{{NodeId: "summary", Value: "v"}}
	if got := decide(t, req); !slices.Equal(findingOf(got, pb.FindingCode_FINDING_CODE_INPUT_UNKNOWN).GetBranchIds(), []string{"decide1"}) {
		t.Errorf("got %v", got)
	}
}
