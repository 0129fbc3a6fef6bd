package validate

import (
	"cmp"
	"slices"

	"github.com/merge-arbiter/arbiterd/internal/evidence"
	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

// Finding is what a check saw at one node. Most findings are never shown, so the words wait for Describe.
type Finding struct {
	Code     pb.FindingCode
	Effect   pb.Effect
	Branches []*evidence.Branch // by id
}

// Contamination returns the kind that the finding shows, which may be none.
func (f Finding) Contamination() pb.Contamination { return table[f.Code].contamination }

// ShowsDamage reports whether something is wrong with the node, and not merely undocumented.
func (f Finding) ShowsDamage() bool { return f.Effect != note && table[f.Code].cure != supplyEvidence }

// Findings are one node's, at most one for each code, in order of code.
type Findings []Finding

// add records a finding with its usual effect.
func (fs *Findings) add(code pb.FindingCode, branches []*evidence.Branch) {
	fs.addGraveIf(false, code, branches)
}

// addGraveIf records a finding that has a second, graver effect in the table.
func (fs *Findings) addGraveIf(grave bool, code pb.FindingCode, branches []*evidence.Branch) {
	effect := table[code].effect
	if grave {
		effect = table[code].grave
	}
	if *fs == nil {
		*fs = make(Findings, 0, 2) // findings seldom come alone
	}
	*fs = append(*fs, Finding{code, effect, branches})
}

// addAbout records a finding about some branches, unless there are none.
func (fs *Findings) addAbout(code pb.FindingCode, branches []*evidence.Branch) {
	if len(branches) > 0 {
		fs.add(code, branches)
	}
}

// Duplicates returns the voters that only repeat a sample.
func (fs Findings) Duplicates() []*evidence.Branch {
	if i := slices.IndexFunc(fs, func(f Finding) bool { return f.Code == pb.FindingCode_FINDING_CODE_CORRELATED_VOTES }); i >= 0 {
		return fs[i].Branches
	}
	return nil
}

// Worst returns the strongest effect, which is a note if there are no findings.
func (fs Findings) Worst() pb.Effect {
	worst := note
	for i := range fs {
		worst = max(worst, fs[i].Effect)
	}
	return worst
}

func (fs Findings) voidTheVote() bool {
	return slices.ContainsFunc(fs, func(f Finding) bool { return table[f.Code].voids })
}

func (fs Findings) sort() {
	slices.SortFunc(fs, func(a, b Finding) int { return cmp.Compare(a.Code, b.Code) })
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
