// Package validate holds the checks of docs/rules.md, one file each. They read evidence and make findings.
package validate

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/merge-arbiter/arbiterd/internal/evidence"
	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

const maxSubjects = 16

// Finding is what a check saw at one node.
type Finding struct {
	Code     pb.FindingCode
	Effect   pb.Effect
	Branches []*evidence.Branch // by id
	// Describe words the finding. Most findings are never shown, so the words wait until asked for,
	// which must be before the evidence changes. They never quote a value.
	Describe func() (message string, subjects []string)
}

// Findings are one node's, at most one for each code.
type Findings []Finding

// Add records a finding.
func (fs *Findings) Add(code pb.FindingCode, effect pb.Effect, branches []*evidence.Branch, describe func() (string, []string)) {
	*fs = append(*fs, Finding{code, effect, branches, describe})
}

// Get returns the finding with the code, or nil.
func (fs Findings) Get(code pb.FindingCode) *Finding {
	for i := range fs {
		if fs[i].Code == code {
			return &fs[i]
		}
	}
	return nil
}

// Has reports whether there is a finding with any of the codes.
func (fs Findings) Has(codes ...pb.FindingCode) bool {
	return slices.ContainsFunc(codes, func(code pb.FindingCode) bool { return fs.Get(code) != nil })
}

// Worst returns the strongest effect, which is NOTE if there are no findings.
func (fs Findings) Worst() pb.Effect {
	worst := pb.Effect_EFFECT_NOTE
	for i := range fs {
		worst = max(worst, fs[i].Effect)
	}
	return worst
}

// Unknown reports whether the finding is about missing evidence.
func (f Finding) Unknown() bool {
	return f.Code == pb.FindingCode_FINDING_CODE_INPUT_UNKNOWN || f.Code == pb.FindingCode_FINDING_CODE_PROVENANCE_UNKNOWN ||
		f.Code == pb.FindingCode_FINDING_CODE_LEDGER_UNKNOWN
}

// Subjects sorts the names, drops repeats and keeps as many as a finding may hold.
func Subjects(names []string) []string {
	names = distinct(names)
	return names[:min(len(names), maxSubjects)]
}

func distinct(names []string) []string {
	slices.Sort(names)
	return slices.Compact(names)
}

// Name shows a user's id or key within a sentence: short, and quoted unless it is plainly one word.
func Name(text string) string {
	const longest = 80
	if len(text) > longest {
		return strconv.Quote(strings.ToValidUTF8(text[:longest], "")) + "..."
	}
	odd := func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("-_./:#@", r)
	}
	if text == "" || strings.ContainsFunc(text, odd) {
		return strconv.Quote(text)
	}
	return text
}

// Names shows the first few of a list, such as "a, b, c and 4 more".
func Names(texts []string) string {
	const shown = 3
	var parts []string
	for _, text := range texts[:min(len(texts), shown)] {
		parts = append(parts, Name(text))
	}
	if len(texts) == shown+1 {
		parts = append(parts, Name(texts[shown]))
	} else if len(texts) > shown {
		parts = append(parts, fmt.Sprintf("%d more", len(texts)-shown))
	}
	return sentenceList(parts)
}

func sentenceList(parts []string) string {
	if len(parts) < 2 {
		return strings.Join(parts, "")
	}
	return strings.Join(parts[:len(parts)-1], ", ") + " and " + parts[len(parts)-1]
}

// BranchNames shows the first few branches' ids.
func BranchNames(branches []*evidence.Branch) string { return Names(evidence.BranchIDs(branches)) }

// Counted returns "1 seat" or "3 seats".
func Counted(n int, noun string) string {
	switch {
	case n == 1:
		return "1 " + noun
	case strings.HasSuffix(noun, "ch"):
		return strconv.Itoa(n) + " " + noun + "es"
	default:
		return strconv.Itoa(n) + " " + noun + "s"
	}
}

// Agreeing picks the word that agrees with a subject of n things.
func Agreeing(n int, one, many string) string {
	if n == 1 {
		return one
	}
	return many
}

// Filter returns the branches that pass the test, in the same order.
func Filter(branches []*evidence.Branch, test func(*evidence.Branch) bool) []*evidence.Branch {
	var passed []*evidence.Branch
	for _, b := range branches {
		if test(b) {
			passed = append(passed, b)
		}
	}
	return passed
}
