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
	// above is the dependencies' paths merged, and path is the node's own.
	above, path validate.Path
	raised      evidence.Raised
	pending     bool
	// listed are the ancestors to blame, then the node itself if it is to blame too.
	// Lists are shared between nodes and never changed.
	listed    []blame
	ancestors int // how many of listed are ancestors
}

type blame struct {
	*state
	// overBudget is a copy, so that a change to it shows as a change to the list.
	overBudget bool
}

// trace refreshes a node's trail, and reports whether it changed.
func (s *Session) trace(st *state) bool {
	old := st.trail
	if !s.enforcesPath() {
		st.above = s.pathAbove(st)
		st.path = s.pathOf(st)
	}
	st.pending, st.raised = st.Node.Pending() > 0, st.Node.Raised
	for above := range st.Node.Upstream {
		st.pending, st.raised = st.pending || s.of(above).pending, st.raised|s.of(above).raised
	}
	st.listed = s.ancestorsToBlame(st)
	st.ancestors = len(st.listed)
	if st.ancestors < mostBlamed && st.ToBlameFor(st.Verdict) {
		st.listed = append(slices.Clip(st.listed), blame{st, st.OverBudget()})
	}
	return old.pending != st.pending || old.raised != st.raised || !old.path.Equal(&st.path) || !slices.Equal(old.listed, st.listed)
}

func (s *Session) pathAbove(st *state) validate.Path {
	var path validate.Path
	for _, dep := range st.Node.Deps {
		path.Merge(&s.of(dep).path)
	}
	return path
}

func (s *Session) pathOf(st *state) validate.Path {
	if st.LiftedBy != nil {
		return s.of(st.LiftedBy).path
	}
	return st.PathThrough(st.above)
}

// ancestorsToBlame joins the dependencies' lists, which gives the order of a depth-first walk.
// A settled dependency lists nobody, and one that escalates lists only those that escalate.
func (s *Session) ancestorsToBlame(st *state) []blame {
	if st.Settled() {
		return nil
	}
	var listed []blame
	for _, dep := range st.Node.Deps {
		above := s.of(dep)
		if st.Verdict == pb.Verdict_VERDICT_ESCALATE && above.Verdict != pb.Verdict_VERDICT_ESCALATE {
			continue
		}
		if len(listed) == 0 {
			listed = slices.Clip(above.listed)
			continue
		}
		for _, b := range above.listed {
			if len(listed) < mostBlamed && !slices.Contains(listed, b) {
				listed = append(listed, b)
			}
		}
	}
	return listed
}
