package arbiter

import (
	"fmt"
	"slices"

	"github.com/merge-arbiter/arbiterd/internal/evidence"
	"github.com/merge-arbiter/arbiterd/internal/validate"
	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

// crossCheck is the second half of step 6, for a node that has a winner and checkers.
func (s *Session) crossCheck(st *state) {
	samples := map[string]bool{}
	for _, b := range st.node.Branches {
		samples[b.Msg.SampleId] = b.Msg.SampleId != ""
	}
	var agreeing, dissenting, unsettled, replayed []string
	var first *state
	for _, node := range st.node.Checkers {
		switch checker := s.of(node); {
		case !checker.settled():
			unsettled = append(unsettled, node.ID)
		case slices.ContainsFunc(checker.count.endorsers, func(b *evidence.Branch) bool { return samples[b.Msg.SampleId] }):
			replayed = append(replayed, node.ID)
		case checker.winningKey() != st.winningKey():
			dissenting = append(dissenting, node.ID)
		default:
			agreeing = append(agreeing, node.ID)
			if first == nil || node.ID < first.node.ID {
				first = checker
			}
		}
	}

	name := st.node.ID
	switch {
	case len(dissenting) > 0:
		st.verdict = max(st.verdict, pb.Verdict_VERDICT_REEXPAND)
		st.findings.Add(pb.FindingCode_FINDING_CODE_CROSS_CHECK_FAILED, pb.Effect_EFFECT_REEXPAND, nil, func() (string, []string) {
			return fmt.Sprintf("The cross-check by %s settled on another value than %s did. Run the node again, and look for a mistake that its voters share.",
				sortedNames(dissenting), validate.Name(name)), validate.Subjects(dissenting)
		})
	case first != nil:
		if st.verdict == pb.Verdict_VERDICT_PROVISIONAL {
			st.verdict, st.liftedBy = pb.Verdict_VERDICT_COMMIT, first
			st.findings = slices.DeleteFunc(st.findings, func(f validate.Finding) bool { return f.Effect == pb.Effect_EFFECT_PROVISIONAL })
		}
		st.findings.Add(pb.FindingCode_FINDING_CODE_CROSS_CHECKED, pb.Effect_EFFECT_NOTE, nil, func() (string, []string) {
			return fmt.Sprintf("The cross-check by %s reached the same value as %s by another route.",
				sortedNames(agreeing), validate.Name(name)), validate.Subjects(agreeing)
		})
	default:
		st.findings.Add(pb.FindingCode_FINDING_CODE_CROSS_CHECK_UNSETTLED, pb.Effect_EFFECT_NOTE, nil, func() (string, []string) {
			return describeUncounted(name, unsettled, replayed), validate.Subjects(slices.Concat(unsettled, replayed))
		})
	}
}

func describeUncounted(name string, unsettled, replayed []string) string {
	message := fmt.Sprintf("No cross-check of %s counts.", validate.Name(name))
	if len(unsettled) > 0 {
		message += fmt.Sprintf(" %s %s not settled: ask for a decision there to see why. A check has to avoid any suspect ancestor.",
			sortedNames(unsettled), validate.Agreeing(len(unsettled), "is", "are"))
	}
	if len(replayed) > 0 {
		message += fmt.Sprintf(" %s reused a sample of the checked node: bypass the response cache.", sortedNames(replayed))
	}
	return message
}

func sortedNames(ids []string) string { return validate.Names(slices.Sorted(slices.Values(ids))) }

func (st *state) winningKey() string {
	if st.node.Stated != nil {
		return st.node.Stated.Value.Key
	}
	return st.count.endorsers[0].Value.Key
}
