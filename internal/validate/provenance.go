package validate

import (
	"fmt"

	"github.com/merge-arbiter/arbiterd/internal/evidence"
	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

// checkParents asks whether the voters were forked from one state.
func checkParents(voters []*evidence.Branch, found *findings) {
	first := ""
	for _, voter := range voters {
		hash := voter.Msg.ParentStateHash
		if first == "" {
			first = hash
		} else if hash != "" && hash != first {
			found.add(pb.FindingCode_FINDING_CODE_PARENTS_DIVERGED, voters,
				func(*Judgement) (string, []string) { return describeParents(voters), nil })
			return
		}
	}
}

func describeParents(voters []*evidence.Branch) string {
	camps := campsOf(voters, func(b *evidence.Branch) (string, bool) {
		return "from " + nameOf(abridged(b.Msg.ParentStateHash)), b.Msg.ParentStateHash != ""
	})
	return fmt.Sprintf("The voters were forked from different states: %s. Run them again from one state. "+
		"If the states were alike, hash their content, not a checkpoint id.", camps)
}

// checkProvenance asks whether every voter brought what the other checks need.
func checkProvenance(node *evidence.Node, voters []*evidence.Branch, found *findings) {
	noSample := func(b *evidence.Branch) bool { return b.Msg.SampleId == "" && len(b.Msg.SampleIds) == 0 }
	noParent := func(b *evidence.Branch) bool { return !b.Node.Sealed() && b.Msg.ParentStateHash == "" }
	noHistory := func(b *evidence.Branch) bool { return !knownLog(b) }
	lacking := filter(voters, func(b *evidence.Branch) bool { return noSample(b) || noParent(b) || noHistory(b) })
	if len(lacking) == 0 {
		return
	}
	found.add(pb.FindingCode_FINDING_CODE_PROVENANCE_UNKNOWN, lacking, func(*Judgement) (string, []string) {
		var gaps []string
		gap := func(field string, lacks func(*evidence.Branch) bool) bool {
			missing := filter(lacking, lacks)
			if len(missing) > 0 {
				gaps = append(gaps, fmt.Sprintf("no %s (%s)", field, branchNames(missing)))
			}
			return len(missing) > 0
		}
		advice := ""
		if gap("sample_id", noSample) {
			advice += " Take sample_id from the model's response ids; a random one would hide a replay."
		}
		if parent, history := gap("parent_state_hash", noParent), gap("history", noHistory); parent || history {
			advice += fmt.Sprintf(" Send the state's hash and the history, even if empty, or declare %s SEALED if its branches are plain samples of one prompt.", nameOf(node.ID))
		}
		return fmt.Sprintf("The voters cannot be shown to be alike and independent: there is %s.%s", sentenceList(gaps), advice), nil
	})
}

// campsOf groups branches by what they did, such as "a and b from s1; c from s2".
func campsOf(branches []*evidence.Branch, deed func(*evidence.Branch) (string, bool)) string {
	const shown = 4
	var deeds []string
	members := map[string][]*evidence.Branch{}
	for _, b := range branches {
		if did, known := deed(b); known {
			if members[did] == nil {
				deeds = append(deeds, did)
			}
			members[did] = append(members[did], b)
		}
	}
	text := ""
	for i, did := range deeds[:min(len(deeds), shown)] {
		if i > 0 {
			text += "; "
		}
		text += branchNames(members[did]) + " " + did
	}
	if len(deeds) > shown {
		text += "; and " + counted(len(deeds)-shown, "more group")
	}
	return text
}

// abridged shortens a long hash. It keeps both ends, as hashes may share a label in front.
func abridged(hash string) string {
	if runes := []rune(hash); len(runes) > 24 {
		return string(runes[:12]) + "..." + string(runes[len(runes)-8:])
	}
	return hash
}
