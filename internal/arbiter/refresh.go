package arbiter

import (
	"container/heap"
	"context"

	"github.com/merge-arbiter/arbiterd/internal/bitset"
	"github.com/merge-arbiter/arbiterd/internal/evidence"
	"github.com/merge-arbiter/arbiterd/internal/validate"
)

// refresher judges again only what a message can affect, and only as far downstream as anyone is looking.
//
// A node has a judgement, which decides its verdict, and a trail, which only shows in its decision. Each is
// refreshed upstream first, and a change spreads only while it changes what the next node sees. Trails
// change far more readily than verdicts, so they wait until a decision is made.
type refresher struct {
	outdated [2]queue
	// watchedDepth is the depth of the deepest node that can be owed a decision unasked.
	watchedDepth int
	// budgetMet is set once any node was over budget. From then on a verdict can depend on a trail.
	budgetMet  bool
	considered []*state
	walks      uint32
	// domainSets builds the paths' sets of fault domains, during one message. domainBytes is what those in use take.
	domainSets  bitset.Builder
	domainBytes int
}

// mostLaneEffort is what one message may spend on walks up through drafts, beside one unit for each byte of evidence.
const mostLaneEffort = 4 * mostEffort

type tier int

const (
	verdicts tier = iota
	trails
)

func (s *Session) refreshVerdicts(ctx context.Context, depth int) error {
	for st := s.next(verdicts, depth); st != nil; st = s.next(verdicts, depth) {
		if err := s.proceed(ctx, 0); err != nil {
			return err
		}
		verdict, output, path := st.Verdict, st.Output, st.path
		if err := s.judge(st); err != nil {
			return err
		}
		s.budgetMet = s.budgetMet || st.Repair.OverBudget
		if s.watched(st) {
			s.consider(st)
		}
		s.outdate(st, trails)
		if st.Node.Checked != nil {
			s.outdate(s.of(st.Node.Checked), verdicts)
		}
		if verdict != st.Verdict || !st.Output.Equal(&output) || !path.Equal(&st.path) {
			for _, next := range st.Node.Dependents {
				s.outdate(s.of(next), verdicts)
			}
		}
	}
	s.domainSets = bitset.Builder{}
	if s.budgetMet {
		return s.refreshTrails(ctx, depth)
	}
	return nil
}

func (s *Session) judge(st *state) error {
	var above validate.Path
	before, others := s.domainSets.Bytes, s.domainBytes-int(st.domainBytes)
	if s.enforcesPath() {
		above = s.pathAbove(st)
		for _, dep := range st.Node.Deps {
			above.Domains = s.domainSets.Union(above.Domains, s.of(dep).path.Domains)
			if limit := s.arbiter.limits.EvidenceBytes / 2; others+s.domainSets.Bytes-before > limit {
				return evidence.TooLarge("checking SHARED_FAULT_DOMAIN at %q would take more than the limit of %d bytes; use fewer fault domains, or fold settled nodes into summaries",
					st.Node.ID, limit)
			}
		}
	}
	s.store.JoinFamilies(st.Node)
	validate.Judge(&st.Judgement, st.Node, &s.graph, &above)
	if s.graph.Effort > mostLaneEffort+s.store.Bytes() {
		return evidence.TooLarge("finding the lanes of %q would take too long, because the drafts above it mix their lanes again and again; "+
			"vote on a step in between, which ends the lanes there", st.Node.ID)
	}
	st.owesRerun = st.owesRerun || st.Poisoned
	if s.enforcesPath() {
		st.path = s.pathOf(st, above)
	}
	made := s.domainSets.Bytes - before
	s.domainBytes, st.domainBytes = others+made, uint32(made)
	return nil
}

// enforcesPath reports whether paths bear on verdicts. If not, they wait with the rest of the trail.
func (s *Session) enforcesPath() bool {
	return len(s.policy.Enforce)+len(s.arbiter.floor.GetEnforce()) > 0
}

func (s *Session) refreshTrails(ctx context.Context, depth int) error {
	for st := s.next(trails, depth); st != nil; st = s.next(trails, depth) {
		if err := s.proceed(ctx, 0); err != nil {
			return err
		}
		if s.budgetMet && s.watched(st) {
			s.consider(st)
		}
		if s.trace(st) {
			for next := range st.Node.Downstream {
				s.outdate(s.of(next), trails)
			}
		}
	}
	return nil
}

// ticket is a node's place in a queue. It keeps the depth at which it was taken, as a new checker can deepen a node.
type ticket struct{ index, depth int32 }

func (s *Session) outdate(st *state, tier tier) {
	if !st.queued[tier] {
		st.queued[tier] = true
		heap.Push(&s.outdated[tier], ticket{int32(st.Node.Index), int32(st.Node.Depth)})
	}
}

// next takes the shallowest outdated node, if it is no deeper than depth.
func (s *Session) next(tier tier, depth int) *state {
	for q := &s.outdated[tier]; len(*q) > 0 && int((*q)[0].depth) <= depth; {
		t := (*q)[0]
		heap.Pop(q)
		st := s.states[t.index]
		if st.queued[tier] = false; int(t.depth) == st.Node.Depth {
			return st
		}
		s.outdate(st, tier)
	}
	return nil
}

type queue []ticket

func (q queue) Len() int           { return len(q) }
func (q queue) Less(i, j int) bool { return q[i].depth < q[j].depth }
func (q queue) Swap(i, j int)      { q[i], q[j] = q[j], q[i] }
func (q *queue) Push(x any)        { *q = append(*q, x.(ticket)) }

// Pop returns nothing, which saves an allocation. The caller has read the first ticket already.
func (q *queue) Pop() any {
	*q = (*q)[:len(*q)-1]
	return nil
}
