package arbiter

import (
	"slices"

	"github.com/merge-arbiter/arbiterd/internal/evidence"
	"github.com/merge-arbiter/arbiterd/internal/validate"
	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

const mostBlamed = 32

// trail sums up what lies upstream of a node, so that a decision never has to walk the graph.
type trail struct {
	path validate.Path
	// listed are the ancestors to blame, then the node itself if it is to blame too.
	// Lists are shared between nodes and never changed.
	listed    []blame
	ancestors uint8 // how many of listed are ancestors
	pending   bool
	raised    evidence.Raised
	// lineageReach is what is left here of the greatest validate.LineageReach upstream. At 0, no latency note is due.
	lineageReach uint8
}

type blame struct {
	index int32 // the node's
	// overBudget is a copy, so that a change to it shows as a change to the list.
	overBudget bool
}

// trace refreshes a node's trail, and reports whether it changed.
func (s *Session) trace(st *state) bool {
	old := st.trail
	if !s.enforcesPath() {
		st.path = s.pathOf(st, s.pathAbove(st))
	}
	st.pending, st.raised, st.lineageReach = st.Node.Pending() > 0, st.Node.Raised, validate.LineageReach(&st.Judgement)
	for node := range st.Node.Upstream {
		above := s.of(node)
		st.pending, st.raised = st.pending || above.pending, st.raised|above.raised
		st.lineageReach = max(st.lineageReach+1, above.lineageReach) - 1
	}
	s.assignBlame(st)
	return old.pending != st.pending || old.raised != st.raised || old.lineageReach != st.lineageReach ||
		!old.path.Equal(&st.path) || !slices.Equal(old.listed, st.listed)
}

// pathAbove merges the dependencies' paths, but for their fault domains.
func (s *Session) pathAbove(st *state) validate.Path {
	var path validate.Path
	for _, dep := range st.Node.Deps {
		path.Merge(&s.of(dep).path)
	}
	return path
}

func (s *Session) pathOf(st *state, above validate.Path) validate.Path {
	if st.LiftedBy != nil {
		return s.of(st.LiftedBy).path
	}
	return above.Through(&st.Judgement, &s.domainSets)
}

// assignBlame joins the dependencies' lists, which gives the order of a depth-first walk.
// A settled dependency lists nobody, and one that escalates lists only those that escalate.
func (s *Session) assignBlame(st *state) {
	if st.listed, st.ancestors = nil, 0; st.Settled() {
		return
	}
	// The list is gathered on the stack, because most nodes end up sharing a dependency's.
	listed, first := make([]blame, 0, mostBlamed), []blame(nil)
	s.walks++
	for _, dep := range st.Node.Deps {
		above := s.of(dep)
		if st.Verdict == pb.Verdict_VERDICT_ESCALATE && above.Verdict != pb.Verdict_VERDICT_ESCALATE {
			continue
		}
		if len(first) == 0 {
			first = above.listed
		}
		for i := 0; i < len(above.listed) && len(listed) < mostBlamed; i++ {
			if blamed := s.states[above.listed[i].index]; blamed.metIn != s.walks {
				listed, blamed.metIn = append(listed, above.listed[i]), s.walks
			}
		}
	}
	if st.ancestors = uint8(len(listed)); len(listed) < mostBlamed && st.toBlameFor(st.Verdict) {
		listed = append(listed, blame{int32(st.Node.Index), st.Repair.OverBudget})
	}
	if st.listed = first; len(listed) > len(first) {
		st.listed = append([]blame(nil), listed...)
	}
}

// toBlameFor reports whether the node's own findings are a cause of that verdict, here or downstream.
func (st *state) toBlameFor(verdict pb.Verdict) bool {
	if verdict == pb.Verdict_VERDICT_ESCALATE {
		return st.Findings.Worst() == pb.Effect_EFFECT_ESCALATE
	}
	return st.Findings.Worst() > pb.Effect_EFFECT_NOTE
}
