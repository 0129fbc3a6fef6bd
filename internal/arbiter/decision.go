package arbiter

import (
	"cmp"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/merge-arbiter/arbiterd/internal/evidence"
	"github.com/merge-arbiter/arbiterd/internal/validate"
	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

// outOfBudget reports whether the decision escalates only because a listed node is over budget.
func (st *state) outOfBudget() bool {
	return st.Verdict != pb.Verdict_VERDICT_ESCALATE && !st.Settled() &&
		(st.Repair.OverBudget || slices.ContainsFunc(st.listed, func(b blame) bool { return b.overBudget }))
}

// currentAnswer returns the decision's verdict, and its value or candidate.
func (st *state) currentAnswer() answer {
	switch {
	case st.outOfBudget():
		return answer{verdict: pb.Verdict_VERDICT_ESCALATE}
	case st.Verdict > pb.Verdict_VERDICT_PROVISIONAL:
		return answer{verdict: st.Verdict}
	default:
		return answer{st.Verdict, st.Value}
	}
}

// presenter makes the decisions of one response, from judgements and trails that are up to date.
// It judges nothing, and changes nothing in the session.
type presenter struct {
	session *Session
	explain bool
	// ancestors keeps what was shown of each listed ancestor, which the response's decisions share.
	ancestors map[*state]shown
	graph     *validate.Graph
}

// shown is a listed node's findings and remedy as messages.
type shown struct {
	findings []*pb.Finding
	remedy   *pb.Remedy
	abridged bool
	bytes    int // set for an ancestor
}

// outline is the part of a decision that is never left out.
func (p *presenter) outline(st *state) *pb.Decision {
	now := st.currentAnswer()
	decision := &pb.Decision{NodeId: st.Node.ID, Verdict: now.verdict, Contamination: p.contamination(st), Raised: st.raised.Names()}
	if now.verdict == pb.Verdict_VERDICT_COMMIT {
		decision.Value, decision.Endorsers = now.value, evidence.BranchIDs(st.Count.Endorsers)
		decision.Count, decision.Path = countOf(&st.Judgement), st.path.Message(st.pending)
	}
	return decision
}

// brief is an abridged decision. Of a refusal's findings it has the first that is to blame, without words.
func (p *presenter) brief(st *state) *pb.Decision {
	decision := p.outline(st)
	decision.Abridged = true
	switch {
	case st.outOfBudget():
		exhausted := st
		if i := slices.IndexFunc(st.listed, func(b blame) bool { return b.overBudget }); i >= 0 {
			exhausted = p.session.states[st.listed[i].index]
		}
		finding := validate.BudgetExhausted(&exhausted.Judgement)
		decision.Findings, finding.Message = []*pb.Finding{finding}, ""
	case st.ancestors > 0:
		decision.Findings = []*pb.Finding{inherited(gravestFinding(&p.session.states[st.listed[0].index].Judgement))}
	case st.toBlameFor(st.Verdict):
		decision.Findings = []*pb.Finding{gravestFinding(&st.Judgement)}
	}
	return decision
}

// hasNoDetails reports whether the node's outline is its whole decision.
func (p *presenter) hasNoDetails(st *state) bool {
	return st.Output.Sound && len(st.Findings) == 0 && st.lineageReach == 0 && !p.explain
}

// whole is "The answer" in the rules. It cuts only the lists that would take most of the room, which is in bytes.
func (p *presenter) whole(st *state, room int) *pb.Decision {
	decision := p.outline(st)
	if decision.Verdict != pb.Verdict_VERDICT_COMMIT {
		decision.Count, decision.Path = countOf(&st.Judgement), st.path.Message(st.pending)
	}
	if decision.Verdict == pb.Verdict_VERDICT_PROVISIONAL {
		decision.Candidate, decision.Endorsers = st.Value, evidence.BranchIDs(st.Count.Endorsers)
	}

	used := 0
	for i, blamed := range st.listed[:st.ancestors] {
		ancestor, parts := p.session.states[blamed.index], shown{abridged: true}
		if i == 0 || used < room/2 && p.graph.Effort <= mostEffort {
			parts = p.asAncestor(ancestor, room-used)
		}
		used += parts.bytes
		list(decision, st, ancestor, parts)
	}
	own := p.show(st, room-used)
	if st.lineageReach > 0 {
		if note := validate.LatencyNote(&st.Judgement, p.graph); note != nil {
			own.findings = append(own.findings, note)
			slices.SortStableFunc(own.findings, byCode)
		}
	}
	list(decision, st, st, own)
	if p.explain {
		decision.Explanation = p.explanation(st)
	}
	return decision
}

// list adds one listed node's findings and remedy to the decision about another, or about itself.
func list(decision *pb.Decision, decided, listed *state, parts shown) {
	decision.Findings, decision.Abridged = append(decision.Findings, parts.findings...), decision.Abridged || parts.abridged
	switch {
	case decided.outOfBudget():
		if listed.Repair.OverBudget {
			finding, review := validate.BudgetExhausted(&listed.Judgement), &pb.Remedy{Action: pb.Action_ACTION_REVIEW, NodeId: listed.Node.ID}
			decision.Findings, decision.Remedies = append(decision.Findings, finding), append(decision.Remedies, review)
			slices.SortStableFunc(decision.Findings[len(decision.Findings)-len(parts.findings)-1:], byCode)
		}
	case listed.toBlameFor(decided.Verdict) && parts.remedy != nil:
		decision.Remedies = append(decision.Remedies, parts.remedy)
	}
}

func byCode(a, b *pb.Finding) int { return cmp.Compare(a.Code, b.Code) }

func (p *presenter) show(st *state, room int) shown {
	above := p.session.pathAbove(st)
	remedy, whole := validate.Remedy(&st.Judgement, p.graph, room/4*3)
	return shown{findings: validate.Describe(&st.Judgement, p.graph, &above), remedy: remedy, abridged: !whole}
}

func (p *presenter) asAncestor(st *state, room int) shown {
	parts, known := p.ancestors[st]
	if !known {
		parts = p.show(st, room)
		parts.bytes = proto.Size(parts.remedy)
		for _, finding := range parts.findings {
			parts.bytes += proto.Size(inherited(finding))
		}
		if p.ancestors == nil {
			p.ancestors = map[*state]shown{}
		}
		p.ancestors[st] = parts
	}
	return parts
}

// inherited gives an ancestor's finding the effect that it has downstream.
func inherited(finding *pb.Finding) *pb.Finding {
	if finding.Effect == pb.Effect_EFFECT_REEXPAND {
		finding.Effect = pb.Effect_EFFECT_PROVISIONAL
	}
	return finding
}

func (p *presenter) contamination(st *state) []pb.Contamination {
	kinds := contaminationOf(&st.Judgement)
	if slices.ContainsFunc(st.listed[:st.ancestors], func(b blame) bool { return contaminates(&p.session.states[b.index].Judgement) }) {
		kinds = append(kinds, pb.Contamination_CONTAMINATION_UPSTREAM)
	}
	slices.Sort(kinds)
	return slices.Compact(kinds)
}

func (p *presenter) explanation(decided *state) *pb.Explanation {
	nodes, reached := []*evidence.Node{decided.Node}, map[*evidence.Node]bool{}
	for i := 0; i < len(nodes); i++ {
		for above := range nodes[i].Upstream {
			if p.graph.Effort++; !reached[above] {
				reached[above] = true
				nodes = append(nodes, above)
			}
		}
	}
	slices.SortFunc(nodes, evidence.UpstreamFirst)

	explanation := &pb.Explanation{Policy: p.session.policy}
	for _, node := range nodes {
		st := p.session.of(node)
		p.graph.Effort += effortOfAReport * (4 + len(node.Branches))
		explanation.Nodes = append(explanation.Nodes,
			&pb.NodeReport{NodeId: node.ID, Verdict: st.currentAnswer().verdict, Count: countOf(&st.Judgement), Branches: standingsOf(&st.Judgement)})
	}
	return explanation
}

// OnlyWaits reports whether all that a decision asks for is to wait for branches that are still running.
func OnlyWaits(decision *pb.Decision) bool {
	acts := func(remedy *pb.Remedy) bool { return remedy.GetAction() != pb.Action_ACTION_AWAIT }
	return len(decision.GetRemedies()) > 0 && !slices.ContainsFunc(decision.GetRemedies(), acts)
}
