package arbiter

import (
	"slices"

	"github.com/merge-arbiter/arbiterd/internal/evidence"
	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

// outOfBudget reports whether the decision escalates only because a listed node is over budget.
func (st *state) outOfBudget() bool {
	return st.Verdict != pb.Verdict_VERDICT_ESCALATE && !st.Settled() &&
		(st.OverBudget() || slices.ContainsFunc(st.listed, func(b blame) bool { return b.overBudget }))
}

// currentAnswer returns the decision's verdict, and its value or candidate.
func (st *state) currentAnswer() answer {
	switch {
	case st.outOfBudget():
		return answer{verdict: pb.Verdict_VERDICT_ESCALATE}
	case st.Verdict > pb.Verdict_VERDICT_PROVISIONAL:
		return answer{verdict: st.Verdict}
	default:
		return answer{st.Verdict, st.Value()}
	}
}

// presenter makes the decisions of one response, from judgements and trails that are up to date.
// It judges nothing, and changes nothing in the session.
type presenter struct {
	session *Session
	explain bool
	// ancestors keeps what was shown of each listed ancestor, which the response's decisions share.
	ancestors map[*state]shown
}

// shown is a listed node's findings and remedy as messages.
type shown struct {
	findings []*pb.Finding
	remedy   *pb.Remedy
}

// decision is "The answer" in the rules.
func (p *presenter) decision(st *state) *pb.Decision {
	now := st.currentAnswer()
	decision := &pb.Decision{
		NodeId: st.Node.ID, Verdict: now.verdict, Count: st.Count(), Path: st.path.Message(st.pending), Contamination: st.contamination(),
		Raised: st.raised.Names(),
	}
	switch now.verdict {
	case pb.Verdict_VERDICT_COMMIT:
		decision.Value, decision.Endorsers = now.value, st.Endorsers()
	case pb.Verdict_VERDICT_PROVISIONAL:
		decision.Candidate, decision.Endorsers = now.value, st.Endorsers()
	}
	for _, ancestor := range st.listed[:st.ancestors] {
		list(decision, st, ancestor.state, p.asAncestor(ancestor.state))
	}
	own := p.show(st)
	own.findings = append(own.findings, st.LatencyNote(p.session.judged)...)
	list(decision, st, st, own)
	if p.explain {
		decision.Explanation = p.explanation(st)
	}
	return decision
}

// list adds one listed node's findings and remedy to the decision about another, or about itself.
func list(decision *pb.Decision, decided, listed *state, parts shown) {
	decision.Findings = append(decision.Findings, parts.findings...)
	switch {
	case decided.outOfBudget():
		if listed.OverBudget() {
			finding, review := listed.BudgetExhausted()
			decision.Findings, decision.Remedies = append(decision.Findings, finding), append(decision.Remedies, review)
		}
	case listed.ToBlameFor(decided.Verdict):
		decision.Remedies = append(decision.Remedies, parts.remedy)
	}
}

func (p *presenter) show(st *state) shown {
	return shown{st.Findings(&st.above), st.Remedy(&p.session.store)}
}

func (p *presenter) asAncestor(st *state) shown {
	parts, known := p.ancestors[st]
	if !known {
		parts = p.show(st)
		for _, finding := range parts.findings {
			if finding.Effect == pb.Effect_EFFECT_REEXPAND {
				finding.Effect = pb.Effect_EFFECT_PROVISIONAL
			}
		}
		if p.ancestors == nil {
			p.ancestors = map[*state]shown{}
		}
		p.ancestors[st] = parts
	}
	return parts
}

func (st *state) contamination() []pb.Contamination {
	kinds := st.Contamination()
	if slices.ContainsFunc(st.listed[:st.ancestors], blame.Weak) {
		kinds = append(kinds, pb.Contamination_CONTAMINATION_UPSTREAM)
	}
	slices.Sort(kinds)
	return slices.Compact(kinds)
}

func (p *presenter) explanation(decided *state) *pb.Explanation {
	nodes, reached := []*evidence.Node{decided.Node}, map[*evidence.Node]bool{}
	for i := 0; i < len(nodes); i++ {
		for above := range nodes[i].Upstream {
			if !reached[above] {
				reached[above] = true
				nodes = append(nodes, above)
			}
		}
	}
	slices.SortFunc(nodes, evidence.UpstreamFirst)

	explanation := &pb.Explanation{Policy: p.session.policy}
	for _, node := range nodes {
		st := p.session.of(node)
		explanation.Nodes = append(explanation.Nodes,
			&pb.NodeReport{NodeId: node.ID, Verdict: st.currentAnswer().verdict, Count: st.Count(), Branches: st.Standings()})
	}
	return explanation
}
