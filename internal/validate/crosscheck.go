package validate

import (
	"fmt"
	"slices"

	"github.com/merge-arbiter/arbiterd/internal/evidence"
	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

// checkCheckers is the second half of step 6, for a node that has a winner. It returns the verdict that stands,
// and the checker that lifted it, if one did.
func checkCheckers(node *evidence.Node, winner string, verdict pb.Verdict, judged Judgements, found *findings) (_ pb.Verdict, liftedBy *evidence.Node) {
	if len(node.Checkers) == 0 {
		return verdict, nil
	}
	samples := map[string]bool{}
	for _, b := range node.Branches {
		for id := range b.SampleIDs {
			samples[id] = true
		}
	}
	replays := func(b *evidence.Branch) bool {
		for id := range b.SampleIDs {
			if samples[id] {
				return true
			}
		}
		return false
	}
	var confirming, dissenting, unsettled, replayed []string
	var first *evidence.Node
	for _, other := range node.Checkers {
		switch checker := judged(other); {
		case !checker.Settled():
			unsettled = append(unsettled, other.ID)
		case slices.ContainsFunc(checker.count.endorsers, replays):
			replayed = append(replayed, other.ID)
		case checker.winningKey() != winner:
			dissenting = append(dissenting, other.ID)
		default:
			confirming = append(confirming, other.ID)
			if first == nil || other.ID < first.ID {
				first = other
			}
		}
	}

	name := node.ID
	switch {
	case len(dissenting) > 0:
		found.add(pb.FindingCode_FINDING_CODE_CROSS_CHECK_FAILED, nil, func(*Judgement) (string, []string) {
			return fmt.Sprintf("The cross-check by %s settled on another value than %s did. Run the node again, and look for a mistake that its voters share.",
				sortedNames(dissenting), nameOf(name)), subjectsOf(dissenting)
		})
	case first != nil:
		if verdict == pb.Verdict_VERDICT_PROVISIONAL {
			verdict, liftedBy = pb.Verdict_VERDICT_COMMIT, first
			*found = slices.DeleteFunc(*found, func(f finding) bool { return f.effect == provisional })
		}
		found.add(pb.FindingCode_FINDING_CODE_CROSS_CHECKED, nil, func(*Judgement) (string, []string) {
			return fmt.Sprintf("The cross-check by %s reached the same value as %s by another route.",
				sortedNames(confirming), nameOf(name)), subjectsOf(confirming)
		})
	default:
		found.add(pb.FindingCode_FINDING_CODE_CROSS_CHECK_UNSETTLED, nil, func(*Judgement) (string, []string) {
			return describeUncounted(name, unsettled, replayed), subjectsOf(slices.Concat(unsettled, replayed))
		})
	}
	return max(verdict, verdicts[found.worst()]), liftedBy
}

func describeUncounted(name string, unsettled, replayed []string) string {
	message := fmt.Sprintf("No cross-check of %s counts.", nameOf(name))
	if len(unsettled) > 0 {
		message += fmt.Sprintf(" %s %s not settled: ask for a decision there to see why. A check has to avoid any suspect ancestor.",
			sortedNames(unsettled), agreeing(len(unsettled), "is", "are"))
	}
	if len(replayed) > 0 {
		message += fmt.Sprintf(" %s reused a sample of the checked node: bypass the response cache.", sortedNames(replayed))
	}
	return message
}

func sortedNames(ids []string) string { return namesOf(slices.Sorted(slices.Values(ids))) }
