package validate

import (
	"cmp"
	"slices"

	"github.com/merge-arbiter/arbiterd/internal/evidence"
	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

// finding is what a check saw at one node.
type finding struct {
	code     pb.FindingCode
	effect   pb.Effect
	branches []*evidence.Branch // by id
	describe description
}

// A description words a finding. Most findings are never shown, so the words wait until they are asked for.
// They never quote a value that was voted on.
type description func(*Judgement) (message string, subjects []string)

func (f finding) rule() *rule { return &table[f.code] }

func (f finding) note() bool { return f.effect == note }

// findings are one node's, at most one for each code.
type findings []finding

// add records a finding with its usual effect.
func (fs *findings) add(code pb.FindingCode, branches []*evidence.Branch, describe description) {
	fs.addGraveIf(false, code, branches, describe)
}

// addGraveIf records a finding that has a second, graver effect in the table.
func (fs *findings) addGraveIf(grave bool, code pb.FindingCode, branches []*evidence.Branch, describe description) {
	effect := table[code].effect
	if grave {
		effect = table[code].grave
	}
	*fs = append(*fs, finding{code, effect, branches, describe})
}

// worst returns the strongest effect, which is a note if there are no findings.
func (fs findings) worst() pb.Effect {
	worst := note
	for i := range fs {
		worst = max(worst, fs[i].effect)
	}
	return worst
}

func (fs findings) voidTheVote() bool {
	return slices.ContainsFunc(fs, func(f finding) bool { return f.rule().voids })
}

func (fs findings) sort() {
	slices.SortFunc(fs, func(a, b finding) int { return cmp.Compare(a.code, b.code) })
}

// filter returns the branches that pass the test, in the same order.
func filter(branches []*evidence.Branch, test func(*evidence.Branch) bool) []*evidence.Branch {
	var passed []*evidence.Branch
	for _, b := range branches {
		if test(b) {
			passed = append(passed, b)
		}
	}
	return passed
}

// contains searches a list that is in order of id.
func contains(branches []*evidence.Branch, b *evidence.Branch) bool {
	_, found := slices.BinarySearchFunc(branches, b, evidence.BranchesByID)
	return found
}
