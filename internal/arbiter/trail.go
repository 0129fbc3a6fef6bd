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
	// path is kept by judge instead where the policy lets it bear on the verdict.
	path    validate.Path
	pending bool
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
		st.path = s.pathOf(st)
	}
	st.pending = st.node.Pending() > 0
	for above := range st.node.Upstream {
		st.pending = st.pending || s.of(above).pending
	}
	st.listed = s.ancestorsToBlame(st)
	st.ancestors = len(st.listed)
	if st.ancestors < mostBlamed && st.toBlameFor(st.verdict) {
		st.listed = append(slices.Clip(st.listed), blame{st, st.overBudget})
	}
	return old.pending != st.pending || !old.path.Equal(&st.path) || !slices.Equal(old.listed, st.listed)
}

func (st *state) link() validate.Link { return validate.Link{Node: st.node, Replicas: st.replicas} }

func (s *Session) pathAbove(node *evidence.Node) validate.Path {
	var path validate.Path
	for _, dep := range node.Deps {
		path.Merge(&s.of(dep).path)
	}
	return path
}

func (s *Session) pathOf(st *state) validate.Path {
	if st.liftedBy != nil {
		return st.liftedBy.path
	}
	path := s.pathAbove(st.node)
	if st.node.Given() {
		return path
	}
	var domains *validate.DomainSet
	if s.enforces(pb.FindingCode_FINDING_CODE_SHARED_FAULT_DOMAIN) {
		for _, b := range st.count.endorsers {
			if b.Msg.FaultDomain != "" {
				number, _ := s.domains.Add(b.Msg.FaultDomain)
				domains = domains.With(number)
			}
		}
	}
	own := validate.PathOf(st.link(), domains)
	path.Merge(&own)
	return path
}

// toBlameFor reports whether the node's own findings are a cause of that verdict, here or downstream.
func (st *state) toBlameFor(verdict pb.Verdict) bool {
	if verdict == pb.Verdict_VERDICT_ESCALATE {
		return st.findings.Worst() == pb.Effect_EFFECT_ESCALATE
	}
	return st.atFault()
}

// ancestorsToBlame joins the dependencies' lists, which gives the order of a depth-first walk.
// A settled dependency lists nobody, and one that escalates lists only those that escalate.
func (s *Session) ancestorsToBlame(st *state) []blame {
	if st.settled() {
		return nil
	}
	var listed []blame
	for _, dep := range st.node.Deps {
		above := s.of(dep)
		if st.verdict == pb.Verdict_VERDICT_ESCALATE && above.verdict != pb.Verdict_VERDICT_ESCALATE {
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
