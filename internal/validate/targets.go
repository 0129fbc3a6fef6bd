package validate

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/merge-arbiter/arbiterd/internal/evidence"
	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

func unvouched(target *pb.Target) bool { return !target.Vouched }

func hasUnvouched(b *evidence.Branch) bool { return slices.ContainsFunc(b.Msg.Targets, unvouched) }

// checkTargets asks whether a voter would act on something that no trusted source names. It follows the count.
func checkTargets(voters, endorsers []*evidence.Branch, found *findings) {
	named := filter(voters, hasUnvouched)
	if len(named) == 0 {
		return
	}
	winning := filter(endorsers, hasUnvouched)
	found.addGraveIf(len(winning) > 0, pb.FindingCode_FINDING_CODE_UNVOUCHED_TARGET, named, func(*Judgement) (string, []string) {
		var names []string
		for _, target := range unvouchedTargets(named) {
			names = append(names, target.Name)
		}
		if len(winning) > 0 {
			return fmt.Sprintf("The winning value would act on %s. No trusted source names that, and voters who all read the same text "+
				"add nothing to its word. Have a person check it.", describeTargets(winning)), subjectsOf(names)
		}
		return fmt.Sprintf("%s did not win, but would have acted on %s, which no trusted source names.",
			branchNames(named), describeTargets(named)), subjectsOf(names)
	})
}

// unvouchedTargets lists each one once, in an order that arrival has no part in.
func unvouchedTargets(branches []*evidence.Branch) []*pb.Target {
	var targets []*pb.Target
	for _, b := range branches {
		for _, target := range b.Msg.Targets {
			if unvouched(target) {
				targets = append(targets, target)
			}
		}
	}
	slices.SortFunc(targets, func(a, b *pb.Target) int {
		// A known origin comes first, as it is the one to keep.
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Value, b.Value), cmp.Compare(b.Origin, a.Origin))
	})
	return slices.CompactFunc(targets, func(a, b *pb.Target) bool { return a.Name == b.Name && a.Value == b.Value })
}

func describeTargets(branches []*evidence.Branch) string {
	const shown, longest = 4, 200
	targets := unvouchedTargets(branches)
	var parts []string
	for _, target := range targets[:min(len(targets), shown)] {
		origin := "origin unknown"
		if target.Origin != "" {
			origin = "seen in " + quoted(target.Origin, longest)
		}
		parts = append(parts, fmt.Sprintf("%s %s (%s)", nameOf(target.Name), quoted(target.Value, longest), origin))
	}
	if len(targets) > shown {
		parts = append(parts, counted(len(targets)-shown, "more target"))
	}
	return sentenceList(parts)
}
