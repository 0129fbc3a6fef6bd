package review

import (
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/merge-arbiter/arbiterd/internal/holds"
	"github.com/merge-arbiter/arbiterd/internal/printable"
)

// piece is a run of ordinary text, or the code of one character that would not show.
type piece struct {
	Text     string
	IsHidden bool
}

// pieces splits a text that may be an attacker's. The page marks the hidden characters, so plain text cannot pass for one.
func pieces(text string) (split []piece) {
	text = strings.ReplaceAll(text, "\r\n", "\n")
	from := 0
	for at, r := range text {
		if r != '\n' && r != '\t' && printable.IsInvisible(r) {
			split = append(split, piece{Text: text[from:at]}, piece{fmt.Sprintf("%U", r), true})
			from = at + len(string(r))
		}
	}
	return append(split, piece{Text: text[from:]})
}

// option is a proposal beside the others of its hold.
type option struct {
	holds.Proposal
	Number int
	// uses counts, for each argument, the proposals that have it. rivals counts those that have any call.
	uses   map[holds.Field]int
	rivals int
}

// options returns a hold's proposals, or just the one that was approved.
func options(hold holds.Hold) (shown []option) {
	uses, rivals := map[holds.Field]int{}, 0
	for number, proposal := range hold.Proposals {
		if answer := hold.Answer; answer != nil && answer.Approved && *answer.Proposal != number {
			continue
		}
		shown = append(shown, option{Proposal: proposal, Number: number, uses: uses})
		rivals += min(1, len(proposal.Calls))
		for _, call := range proposal.Calls {
			for _, field := range call.Fields() {
				uses[field]++
			}
		}
	}
	for i := range shown {
		shown[i].rivals = rivals
	}
	return shown
}

// IsDoubtful reports whether an argument has a target that nothing vouches for, or differs among the proposals.
func (o option) IsDoubtful(field holds.Field) bool {
	return o.uses[field] < o.rivals ||
		slices.ContainsFunc(o.Unvouched, func(target holds.Unvouched) bool { return strings.Contains(field.Value, target.Value) })
}

// hasLookAlikes reports whether a value mixes Latin letters with those of the scripts that can pass for them.
func hasLookAlikes(value string) bool {
	has := func(scripts ...*unicode.RangeTable) bool {
		return strings.ContainsFunc(value, func(r rune) bool { return unicode.In(r, scripts...) })
	}
	return has(unicode.Latin) && has(unicode.Cyrillic, unicode.Greek, unicode.Armenian, unicode.Cherokee)
}

func age(since time.Time) string {
	switch passed := time.Since(since); {
	case passed < 2*time.Minute:
		return "just now"
	case passed < 2*time.Hour:
		return fmt.Sprintf("%d minutes ago", passed/time.Minute)
	default:
		return fmt.Sprintf("%d hours ago", passed/time.Hour)
	}
}

// sentence makes one of an error's words, which start with an ASCII letter.
func sentence(words string) string { return strings.ToUpper(words[:1]) + words[1:] + "." }
