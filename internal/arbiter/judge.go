package arbiter

import (
	"context"
	"slices"

	"github.com/merge-arbiter/arbiterd/internal/evidence"
	"github.com/merge-arbiter/arbiterd/internal/validate"
	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

// judgement is the outcome of the six steps at one node.
type judgement struct {
	verdict  pb.Verdict
	findings validate.Findings
	roll     validate.Roll
	void     bool
	tangle   *validate.Entanglement
	replicas int
	counted  bool
	count    count
	// liftedBy is the checker that made a PROVISIONAL verdict a COMMIT.
	liftedBy *state
	offer    validate.Offer

	repair     repair
	overBudget bool
}

func (j *judgement) settled() bool { return j.verdict == pb.Verdict_VERDICT_COMMIT }

// atFault reports whether the node has a finding other than a note.
func (j *judgement) atFault() bool { return j.findings.Worst() > pb.Effect_EFFECT_NOTE }

// judge takes a node through the six steps. Everything upstream of it has been judged.
func (s *Session) judge(ctx context.Context, st *state) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	node := st.node
	st.judgement, st.judgedIn = judgement{}, s.message

	st.roll = validate.CallRoll(node, s.offers, &st.findings)
	if err := s.checkVoteApplies(ctx, st); err != nil {
		return err
	}
	if !node.Given() {
		st.replicas = validate.CheckReplication(node, &st.findings)
		if st.counted = !st.void && !st.roll.Poisoned; st.counted {
			st.countVotes()
		}
	}
	if st.count.won && s.enforcesPath() && node.Checked == nil {
		s.enforcePath(st)
	}
	st.verdict = max(verdictOf(st.findings.Worst()), s.handedDown(node))
	if st.count.won && len(node.Checkers) > 0 {
		s.crossCheck(st)
	}

	if s.enforcesPath() {
		st.path = s.pathOf(st)
	}
	st.offer = s.offerOf(st)
	if st.atFault() {
		st.repair = st.smallestRepair()
		st.overBudget = st.repair.overBudget(st, int(s.policy.GetMaxBranches()))
	}
	return nil
}

// checkVoteApplies is step 2.
func (s *Session) checkVoteApplies(ctx context.Context, st *state) (err error) {
	node, voters := st.node, st.roll.Voters
	if len(voters) == 0 {
		return nil
	}
	before := len(st.findings)
	validate.CheckParents(voters, &st.findings)
	validate.CheckHistories(node, voters, &st.findings)
	validate.CheckRequired(node, voters, &st.findings)
	st.tangle, err = validate.CheckEntanglement(ctx, node, voters, &st.findings)
	st.void = len(st.findings) > before

	validate.CheckLedgers(&s.store, voters, &st.findings)
	validate.CheckProvenance(node, voters, &st.findings)
	return err
}

func (s *Session) enforcesPath() bool { return len(s.policy.Enforce) > 0 }

func (s *Session) enforces(code pb.FindingCode) bool { return slices.Contains(s.policy.Enforce, code) }

// enforcePath is step 5, as far as it bears on the verdict.
func (s *Session) enforcePath(st *state) {
	above := s.pathAbove(st.node)
	if s.enforces(pb.FindingCode_FINDING_CODE_EXCESS_MARGIN) {
		validate.CheckMargin(st.link(), st.count.support, &above, pb.Effect_EFFECT_PROVISIONAL, &st.findings)
	}
	if s.enforces(pb.FindingCode_FINDING_CODE_THIN_ANCESTOR) {
		validate.CheckThinAncestor(st.link(), &above, &st.findings)
	}
	if s.enforces(pb.FindingCode_FINDING_CODE_SHARED_FAULT_DOMAIN) {
		validate.CheckSharedDomains(st.count.endorsers, &above, &s.domains, &st.findings)
	}
}

// handedDown returns the least verdict that the node's dependencies leave it.
func (s *Session) handedDown(node *evidence.Node) pb.Verdict {
	verdict := pb.Verdict_VERDICT_COMMIT
	for _, dep := range node.Deps {
		if above := s.of(dep); above.verdict == pb.Verdict_VERDICT_ESCALATE {
			return pb.Verdict_VERDICT_ESCALATE
		} else if !above.settled() {
			verdict = pb.Verdict_VERDICT_PROVISIONAL
		}
	}
	return verdict
}

func verdictOf(effect pb.Effect) pb.Verdict {
	switch effect {
	case pb.Effect_EFFECT_NOTE:
		return pb.Verdict_VERDICT_COMMIT
	case pb.Effect_EFFECT_PROVISIONAL:
		return pb.Verdict_VERDICT_PROVISIONAL
	case pb.Effect_EFFECT_REEXPAND:
		return pb.Verdict_VERDICT_REEXPAND
	default:
		return pb.Verdict_VERDICT_ESCALATE
	}
}

func (s *Session) offerOf(st *state) validate.Offer {
	if st.node.Stated != nil {
		return validate.StatedOffer(st.node, st.roll.Poisoned, s.offers)
	}
	var winner *evidence.Branch
	if st.settled() {
		winner = st.count.endorsers[0]
	}
	return validate.VotedOffer(st.node, st.roll.Voters, winner)
}
