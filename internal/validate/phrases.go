package validate

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/merge-arbiter/arbiterd/internal/evidence"
)

const maxSubjects = 16

// subjectsOf sorts the names, drops repeats and keeps as many as a finding may hold.
func subjectsOf(names []string) []string {
	names = distinct(slices.Clone(names))
	return slices.Clone(names[:min(len(names), maxSubjects)])
}

func distinct(names []string) []string {
	slices.Sort(names)
	return slices.Compact(names)
}

// nameOf shows a user's id or key within a sentence: short, and quoted unless it is plainly one word.
func nameOf(text string) string {
	const longest = 80
	odd := func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("-_./:#@", r)
	}
	if text == "" || len(text) > longest || strings.ContainsFunc(text, odd) {
		return quoted(text, longest)
	}
	return text
}

// quoted shows a user's text in quotes, cut after so many bytes.
func quoted(text string, longest int) string {
	if len(text) > longest {
		return strconv.Quote(strings.ToValidUTF8(text[:longest], "")) + "..."
	}
	return strconv.Quote(text)
}

// namesOf shows the first few of a list, such as "a, b, c and 4 more".
func namesOf(texts []string) string {
	const shown = 3
	var parts []string
	for _, text := range texts[:min(len(texts), shown)] {
		parts = append(parts, nameOf(text))
	}
	if len(texts) == shown+1 {
		parts = append(parts, nameOf(texts[shown]))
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

// branchNames shows the first few branches' ids.
func branchNames(branches []*evidence.Branch) string { return namesOf(evidence.BranchIDs(branches)) }

// counted returns "1 seat" or "3 seats".
func counted(n int, noun string) string {
	switch {
	case n == 1:
		return "1 " + noun
	case strings.HasSuffix(noun, "ch"):
		return strconv.Itoa(n) + " " + noun + "es"
	default:
		return strconv.Itoa(n) + " " + noun + "s"
	}
}

// agreeing picks the word that agrees with n things.
func agreeing(n int, one, many string) string {
	if n == 1 {
		return one
	}
	return many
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
