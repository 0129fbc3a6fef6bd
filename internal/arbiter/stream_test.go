package arbiter_test

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

// After every message, the response must be just what the rules owe, as found by a fresh call about every node.
func TestStreamEqualsCall(t *testing.T) {
	unasked := 0
	forSeeds(t, 250, func(d dice) {
		req := messyRequest(d)
		session := defaultArbiter(t).NewSession()
		twin := streamTwin{policy: req.Policy, nodes: map[string]*pb.Node{}, branches: map[string]*pb.Branch{}, told: map[string]*pb.Decision{}}
		for _, msg := range piecemeal(d, req) {
			got, want := apply(t, session, msg), twin.apply(t, msg)
			if !slices.EqualFunc(got, want, func(a, b *pb.Decision) bool { return proto.Equal(a, b) }) {
				t.Fatalf("message %v\n got %v\nwant %v", msg, got, want)
			}
			unasked += max(0, len(got)-len(msg.Decide))
		}
	})
	if unasked < 500 {
		t.Errorf("only %d decisions came unasked; the streams are too tame", unasked)
	}
}

// piecemeal cuts a request into messages, with some parts sent bare first and completed later.
func piecemeal(d dice, req *pb.ArbitrateRequest) []*pb.ArbitrateStreamRequest {
	type step func(*pb.ArbitrateStreamRequest)
	var ready []func() step // each returns its step and releases those that had to wait for it
	later := func(s step) { ready = append(ready, func() step { return s }) }
	known, sent := map[string]bool{}, map[string]bool{}

	sendBranch := func(full *pb.Branch) func() step {
		return func() step {
			first := proto.CloneOf(full)
			if d.oneIn(3) {
				first = bare(full)
			}
			later(func(m *pb.ArbitrateStreamRequest) {
				m.Branches = append(slices.DeleteFunc(m.Branches, func(b *pb.Branch) bool { return b.Id == full.Id }), full)
			})
			if d.oneIn(10) {
				later(func(m *pb.ArbitrateStreamRequest) { m.Discard = append(m.Discard, full.Id) })
			}
			return func(m *pb.ArbitrateStreamRequest) { m.Branches = append(m.Branches, first) }
		}
	}
	waiting := slices.Clone(req.Nodes)
	sendNodes := func(m *pb.ArbitrateStreamRequest, nodes []*pb.Node) {
		for _, full := range nodes {
			known[full.Id] = true
			first := proto.CloneOf(full)
			if d.oneIn(3) {
				first.Launched, first.Isolation, first.FirstSequence = first.Launched/2, 0, 0
				if summary := first.GetSummary(); summary != nil {
					summary.Value, summary.Replicas, summary.Support, summary.RunnerUp = "2", 1, 1, nil
				}
			}
			m.Nodes = append(m.Nodes, first)
			later(func(m *pb.ArbitrateStreamRequest) {
				m.Nodes = append(slices.DeleteFunc(m.Nodes, func(n *pb.Node) bool { return n.Id == full.Id }), full)
			})
			for _, b := range req.Branches {
				if b.NodeId == full.Id {
					ready = append(ready, sendBranch(b))
				}
			}
		}
	}
	for _, b := range req.Baselines {
		later(func(m *pb.ArbitrateStreamRequest) { m.Baselines = append(m.Baselines, b) })
	}
	for _, c := range req.Checkpoints {
		later(func(m *pb.ArbitrateStreamRequest) { m.Checkpoints = append(m.Checkpoints, c) })
	}

	var messages []*pb.ArbitrateStreamRequest
	for len(ready)+len(waiting) > 0 {
		msg := &pb.ArbitrateStreamRequest{Explain: d.oneIn(4)}
		if len(waiting) > 0 && (len(ready) == 0 || d.oneIn(4)) {
			// Any node whose references are known can come next, so checkers often come after what they check.
			i := d.IntN(len(waiting))
			batch := waiting[i : i+1]
			if n := waiting[i]; slices.ContainsFunc(n.DependsOn, func(id string) bool { return !known[id] }) || n.CrossCheckOf != "" && !known[n.CrossCheckOf] {
				if batch = nil; d.oneIn(4) {
					batch = waiting
				}
			}
			sendNodes(msg, batch)
			waiting = slices.DeleteFunc(waiting, func(n *pb.Node) bool { return known[n.Id] })
		}
		for range min(len(ready), pick(d, 1, 1, 2, 6)) {
			i := d.IntN(len(ready))
			next := ready[i]
			ready = slices.Delete(ready, i, i+1)
			next()(msg)
		}
		if len(known) > 0 && d.oneIn(5) {
			msg.Decide = []string{pick(d, slices.Sorted(maps.Keys(known))...)}
		}
		addNamedBranches(msg, req, sent)
		messages = append(messages, msg)
	}
	messages[0].Policy = req.Policy
	return append(messages, &pb.ArbitrateStreamRequest{Decide: slices.Sorted(maps.Keys(known)), Explain: true})
}

// bare is a branch without all that may be added later.
func bare(full *pb.Branch) *pb.Branch {
	b := proto.CloneOf(full)
	b.Ledger, b.History, b.SampleId, b.Inputs, b.Latency, b.SampleIds, b.Targets = nil, nil, "", nil, nil, nil, nil
	return b
}

// addNamedBranches adds, bare, the drafts' branches that the message names and that were not sent yet.
func addNamedBranches(msg *pb.ArbitrateStreamRequest, req *pb.ArbitrateRequest, sent map[string]bool) {
	var inputs []*pb.Input
	for _, node := range msg.Nodes {
		inputs = append(inputs, node.GetGiven().GetInputs()...)
	}
	for _, b := range msg.Branches {
		inputs, sent[b.Id] = append(inputs, b.Inputs...), true
	}
	for _, b := range req.Branches {
		if !sent[b.Id] && slices.ContainsFunc(inputs, func(in *pb.Input) bool { return in.BranchId == b.Id }) {
			msg.Branches, sent[b.Id] = append(msg.Branches, bare(b)), true
		}
	}
}

// isVoid reports whether one of the decided node's own findings makes its vote void.
func isVoid(decision *pb.Decision) bool {
	return slices.ContainsFunc(decision.Findings, func(f *pb.Finding) bool {
		return f.NodeId == decision.NodeId && f.Code >= pb.FindingCode_FINDING_CODE_PARENTS_DIVERGED && f.Code <= pb.FindingCode_FINDING_CODE_ENTANGLED
	})
}

// streamTwin follows the section on streams word for word, and remembers nothing but evidence and answers.
type streamTwin struct {
	policy      *pb.Policy
	nodes       map[string]*pb.Node
	branches    map[string]*pb.Branch
	checkpoints []*pb.Checkpoint
	baselines   []*pb.Baseline
	discarded   []string
	told        map[string]*pb.Decision
}

func (s *streamTwin) apply(t *testing.T, msg *pb.ArbitrateStreamRequest) (owed []*pb.Decision) {
	grown, reported := map[string]bool{}, map[string]uint32{}
	for _, n := range msg.Nodes {
		s.nodes[n.Id] = n
	}
	for _, b := range msg.Branches {
		grown[b.NodeId] = grown[b.NodeId] || s.branches[b.Id] == nil
		s.branches[b.Id] = b
	}
	s.checkpoints, s.baselines = append(s.checkpoints, msg.Checkpoints...), append(s.baselines, msg.Baselines...)
	s.discarded = append(s.discarded, msg.Discard...)

	req := &pb.ArbitrateRequest{Nodes: slices.Collect(maps.Values(s.nodes)), Checkpoints: s.checkpoints, Baselines: s.baselines, Policy: s.policy, Explain: msg.Explain}
	for _, b := range s.branches {
		if slices.Contains(s.discarded, b.Id) {
			b = proto.CloneOf(b)
			b.Status = pb.BranchStatus_BRANCH_STATUS_DISCARDED
		}
		req.Branches = append(req.Branches, b)
		reported[b.NodeId]++
	}
	for id, node := range s.nodes {
		before := s.told[id]
		asked := slices.Contains(msg.Decide, id)
		if !asked && before == nil && node.Launched == 0 {
			continue
		}
		req.MergeNode = id
		now := decide(t, req)
		changed := before != nil && (now.Verdict != before.Verdict || now.Value != before.Value || now.Candidate != before.Candidate)
		ripe := reported[id] >= node.Launched || isVoid(now) || now.Verdict == pb.Verdict_VERDICT_COMMIT || now.Verdict == pb.Verdict_VERDICT_ESCALATE
		if asked || changed || node.Launched > 0 && ripe && (grown[id] || before == nil) {
			owed, s.told[id] = append(owed, now), now
		}
	}
	slices.SortFunc(owed, func(a, b *pb.Decision) int {
		if gap := s.depth(a.NodeId) - s.depth(b.NodeId); gap != 0 {
			return gap
		}
		return strings.Compare(a.NodeId, b.NodeId)
	})
	return owed
}

func (s *streamTwin) depth(id string) (depth int) {
	for _, above := range s.nodes {
		if above.CrossCheckOf == id || slices.Contains(s.nodes[id].DependsOn, above.Id) {
			depth = max(depth, s.depth(above.Id)+1)
		}
	}
	return depth
}
