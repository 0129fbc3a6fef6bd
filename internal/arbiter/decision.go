package arbiter

import (
	"cmp"
	"context"
	"slices"

	"github.com/merge-arbiter/arbiterd/internal/evidence"
	"github.com/merge-arbiter/arbiterd/internal/validate"
	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

// outOfBudget reports whether the decision escalates only because a listed node is over budget.
func (st *state) outOfBudget() bool {
	return st.verdict != pb.Verdict_VERDICT_ESCALATE && !st.settled() &&
		(st.overBudget || slices.ContainsFunc(st.listed, func(b blame) bool { return b.overBudget }))
}

// currentAnswer returns the decision's verdict, and its value or candidate.
func (st *state) currentAnswer() answer {
	switch {
	case st.outOfBudget():
		return answer{verdict: pb.Verdict_VERDICT_ESCALATE}
	case st.verdict > pb.Verdict_VERDICT_PROVISIONAL:
		return answer{verdict: st.verdict}
	case st.node.Given():
		return answer{st.verdict, st.node.Stated.Spelling}
	default:
		return answer{st.verdict, st.count.spelling}
	}
}

// decide is "The answer" in the rules. The node's judgement and trail are up to date.
func (s *Session) decide(ctx context.Context, st *state, explain bool) (*pb.Decision, error) {
	now := st.currentAnswer()
	decision := &pb.Decision{NodeId: st.node.ID, Verdict: now.verdict, Count: st.countMessage(), Path: st.pathMessage()}
	switch now.verdict {
	case pb.Verdict_VERDICT_COMMIT:
		decision.Value, decision.Endorsers = now.value, evidence.BranchIDs(st.count.endorsers)
	case pb.Verdict_VERDICT_PROVISIONAL:
		decision.Candidate, decision.Endorsers = now.value, evidence.BranchIDs(st.count.endorsers)
	}

	for _, ancestor := range st.listed[:st.ancestors] {
		if err := s.list(ctx, ancestor.state, st, decision); err != nil {
			return nil, err
		}
	}
	if err := s.list(ctx, st, st, decision); err != nil {
		return nil, err
	}
	decision.Contamination = st.contamination()
	if explain {
		decision.Explanation = s.explain(st)
	}
	return decision, ctx.Err()
}

// list adds one listed node's findings and remedy to the decision about another, or about itself.
func (s *Session) list(ctx context.Context, listed, decided *state, decision *pb.Decision) error {
	shown, err := s.show(ctx, listed)
	if err != nil {
		return err
	}
	if listed == decided {
		decision.Findings = append(decision.Findings, shown.findings...)
		var late validate.Findings
		if err := validate.CheckLatency(ctx, listed.count.endorsers, s.rollOf, s.offers, &late); err != nil {
			return err
		}
		for _, finding := range late {
			decision.Findings = append(decision.Findings, findingMessage(listed.node, finding))
		}
	} else {
		decision.Findings = append(decision.Findings, shown.asAncestor...)
	}

	switch {
	case decided.outOfBudget():
		if listed.overBudget {
			decision.Findings = append(decision.Findings, findingMessage(listed.node, s.budgetFinding(listed)))
			decision.Remedies = append(decision.Remedies, &pb.Remedy{Action: pb.Action_ACTION_REVIEW, NodeId: listed.node.ID})
		}
	case listed.toBlameFor(decided.verdict):
		decision.Remedies = append(decision.Remedies, shown.remedy)
	}
	return nil
}

func (s *Session) rollOf(node *evidence.Node) *validate.Roll { return &s.of(node).roll }

// shown is a node's findings and remedy as messages. One response's decisions share them.
type shown struct {
	ready      bool
	findings   []*pb.Finding
	asAncestor []*pb.Finding
	remedy     *pb.Remedy
}

func (s *Session) show(ctx context.Context, st *state) (*shown, error) {
	if st.shown.ready {
		return &st.shown, nil
	}
	// Evidence can change what a finding has to say and leave the finding standing, so its words are made afresh.
	if len(st.findings) > 0 && st.judgedIn != s.message {
		if err := s.judge(ctx, st); err != nil {
			return nil, err
		}
	}
	findings := slices.Clone(st.findings)
	s.noteMargin(st, &findings)
	if len(findings) == 0 {
		return &st.shown, nil
	}
	slices.SortFunc(findings, func(a, b validate.Finding) int { return cmp.Compare(a.Code, b.Code) })

	st.shown.ready = true
	s.shownNow = append(s.shownNow, st)
	for _, finding := range findings {
		own := findingMessage(st.node, finding)
		inherited := own
		if own.Effect == pb.Effect_EFFECT_REEXPAND {
			inherited = &pb.Finding{Code: own.Code, NodeId: own.NodeId, Effect: pb.Effect_EFFECT_PROVISIONAL,
				Message: own.Message, BranchIds: own.BranchIds, Subjects: own.Subjects}
		}
		st.shown.findings, st.shown.asAncestor = append(st.shown.findings, own), append(st.shown.asAncestor, inherited)
	}
	if st.atFault() {
		st.shown.remedy = s.remedy(st)
	}
	return &st.shown, nil
}

func (s *Session) forgetShown() {
	for _, st := range s.shownNow {
		st.shown = shown{}
	}
	s.shownNow = s.shownNow[:0]
}

// noteMargin makes EXCESS_MARGIN a note where it is not enforced and an ancestor is under-replicated.
func (s *Session) noteMargin(st *state, findings *validate.Findings) {
	enforced := s.enforces(pb.FindingCode_FINDING_CODE_EXCESS_MARGIN) && st.node.Checked == nil
	if enforced || !st.count.won || st.liftedBy != nil || st.path.Weakest.Spare() >= 0 {
		return
	}
	if above := s.pathAbove(st.node); !above.Empty() && above.Weakest.Spare() < 0 {
		validate.CheckMargin(st.link(), st.count.support, &above, pb.Effect_EFFECT_NOTE, findings)
	}
}

func findingMessage(node *evidence.Node, finding validate.Finding) *pb.Finding {
	message, subjects := finding.Describe()
	return &pb.Finding{Code: finding.Code, NodeId: node.ID, Effect: finding.Effect, Message: message,
		BranchIds: evidence.BranchIDs(finding.Branches), Subjects: slices.Clone(subjects)}
}

func (st *state) contamination() []pb.Contamination {
	var kinds []pb.Contamination
	if st.findings.Has(pb.FindingCode_FINDING_CODE_REJECTED_INPUT, pb.FindingCode_FINDING_CODE_CROSS_CHECK_FAILED) ||
		slices.ContainsFunc(st.listed[:st.ancestors], blame.weak) {
		kinds = append(kinds, pb.Contamination_CONTAMINATION_UPSTREAM)
	}
	if st.findings.Has(pb.FindingCode_FINDING_CODE_PARENTS_DIVERGED, pb.FindingCode_FINDING_CODE_HISTORY_DIVERGED,
		pb.FindingCode_FINDING_CODE_OBSERVATION_MISSING) {
		kinds = append(kinds, pb.Contamination_CONTAMINATION_DIVERGED)
	}
	if st.findings.Has(pb.FindingCode_FINDING_CODE_ENTANGLED) {
		kinds = append(kinds, pb.Contamination_CONTAMINATION_CAUSAL)
	}
	if st.findings.Has(pb.FindingCode_FINDING_CODE_CORRELATED_VOTES) {
		kinds = append(kinds, pb.Contamination_CONTAMINATION_CORRELATED)
	}
	return kinds
}

// weak reports whether an ancestor has something wrong with it, and is not merely unfinished or undocumented.
func (b blame) weak() bool {
	return b.repair.action != pb.Action_ACTION_AWAIT &&
		slices.ContainsFunc(b.findings, func(f validate.Finding) bool { return f.Effect > pb.Effect_EFFECT_NOTE && !f.Unknown() })
}
