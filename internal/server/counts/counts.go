// Package counts turns a session's messages and decisions into metrics, so that each step, vote and token counts once.
// docs/monitoring.md has the rules.
package counts

import (
	"hash/maphash"

	"github.com/merge-arbiter/arbiterd/internal/arbiter"
	"github.com/merge-arbiter/arbiterd/internal/metrics"
	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

// Session remembers what has been counted of one stream or call. It keeps hashes in place of ids, so that it keeps no
// message alive. It is not safe for concurrent use.
type Session struct {
	all      *metrics.Decisions
	workflow *metrics.Workflow
	// reportsSteps means that steps and their cost are counted from reports alone.
	reportsSteps bool

	nodes map[uint64]node
	// unlost has an entry for each branch whose cost was counted: its tokens, until they are counted as lost.
	unlost map[uint64]uint64
}

type node struct {
	unvoted bool // given, a summary or a draft
	last    answer
	counted step
}

var seed = maphash.MakeSeed()

func hash[T comparable](value T) uint64 { return maphash.Comparable(seed, value) }

// New starts the counting for a session of that workflow.
func New(all *metrics.Decisions, workflow string) *Session {
	return &Session{all: all, workflow: all.Workflow(workflow), nodes: map[uint64]node{}, unlost: map[uint64]uint64{}}
}

// Footprint returns about the memory that it holds.
func (s *Session) Footprint() int { return 112*len(s.nodes) + 40*len(s.unlost) }

// Message counts a stream's message and the decisions that answered it. It returns those that overturn a COMMIT.
func (s *Session) Message(msg *pb.ArbitrateStreamRequest, decisions []*pb.Decision) (overturning map[*pb.Decision]bool) {
	s.reportsSteps = s.reportsSteps || msg.ReportsSteps
	for _, sent := range msg.Nodes {
		s.noteNode(sent)
	}
	for _, branch := range msg.Branches {
		s.countCost(branch)
	}
	overturning = map[*pb.Decision]bool{}
	for _, decision := range decisions {
		if s.countDecision(decision) {
			overturning[decision] = true
		}
		s.inferStep(decision)
		s.countLosses(decision)
	}
	s.countReports(msg.Reports)
	return overturning
}

// Call counts a call and its decision, which may be nil. A caller sends the same branches again with each further call
// about a node, and with calls about later nodes. So only the merge node counts, and its cost only once its vote is over.
func (s *Session) Call(req *pb.ArbitrateRequest, decision *pb.Decision) {
	s.reportsSteps = req.ReportsSteps
	defer s.countReports(req.Reports)
	if decision == nil {
		return
	}
	for _, sent := range req.Nodes {
		if sent.Id == req.MergeNode {
			s.noteNode(sent)
		}
	}
	s.countDecision(decision)

	over := decision.Verdict == pb.Verdict_VERDICT_COMMIT || decision.Verdict == pb.Verdict_VERDICT_ESCALATE
	repaired := false
	for _, branch := range req.Branches {
		discarded := branch.Status == pb.BranchStatus_BRANCH_STATUS_DISCARDED
		if branch.NodeId == req.MergeNode {
			if repaired = repaired || discarded; over {
				s.countCost(branch)
			}
		}
		if branch.Tokens > 0 && !discarded && !s.reportsSteps {
			s.unlost[hash(branch.Id)] = branch.Tokens
		}
	}
	s.countLosses(decision)
	// A step with discarded branches was counted by the call that had them discarded.
	if !repaired && (over || len(decision.Contamination) > 0 || len(toDiscard(decision)) > 0) {
		s.inferStep(decision)
	}
}

func (s *Session) noteNode(sent *pb.Node) {
	key, unvoted := hash(sent.Id), sent.Outcome != nil || sent.Draft
	if known := s.nodes[key]; known.unvoted != unvoted {
		known.unvoted = unvoted
		s.nodes[key] = known
	}
}

// countDecision counts a decision, unless it repeats the last one on its node. It reports whether it overturns a COMMIT.
func (s *Session) countDecision(decision *pb.Decision) (overturns bool) {
	key, w := hash(decision.NodeId), s.workflow
	known := s.nodes[key]
	repeats, overturns := known.last.advance(decision)
	if s.nodes[key] = known; repeats {
		return overturns
	}
	if overturns {
		w.OverturnedCommits.Inc()
	}
	for _, remedy := range decision.Remedies {
		s.all.Remedies[remedy.Action].Inc()
	}
	if arbiter.OnlyWaits(decision) {
		return overturns
	}
	w.Decisions[decision.Verdict].Inc()
	if len(decision.Contamination) > 0 {
		w.ContaminatedDecisions.Inc()
	}
	if !known.unvoted {
		w.Votes[decision.Verdict].Inc()
		if len(decision.Contamination) > 0 {
			w.ContaminatedVotes.Inc()
		}
	}
	for _, setting := range decision.Raised {
		w.FloorRaised[setting].Inc()
	}
	for _, kind := range decision.Contamination {
		w.Contamination[kind].Inc()
	}
	// Only the first is to be applied. The others come again, if they are still needed.
	if remedies := decision.Remedies; len(remedies) > 0 && remedies[0].Action != pb.Action_ACTION_AWAIT {
		w.RepairBranches.Add(float64(remedies[0].Branches))
	}
	for _, finding := range decision.Findings {
		s.all.Findings[finding.Code].Inc()
	}
	// A path of given nodes has no weakest node.
	if path := decision.Path; path.GetRequired() > 0 {
		s.all.SpareReplicas.Observe(float64(path.Replicas) - float64(path.Required))
	}
	return overturns
}
