package match

import (
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/cases"
	"golang.org/x/text/runes"
	"golang.org/x/text/transform"
	"golang.org/x/text/unicode/norm"
)

// folders pass a text through every step a piece at a time, since each step may triple its size.
// They are pooled because their buffers are far larger than a usual value.
var folders = sync.Pool{New: func() any {
	return transform.Chain(norm.NFD, cases.Fold(), runes.Map(foldCherokee), norm.NFD)
}}

// canonicalText is Unicode's canonical caseless matching (definition D145), with white space collapsed.
func canonicalText(text string) string {
	text = collapseSpace(text)
	if utf8.RuneCountInString(text) == len(text) {
		return strings.ToLower(text)
	}
	folder := folders.Get().(transform.Transformer)
	defer folders.Put(folder)
	folded, _, err := transform.String(folder, text)
	if err != nil {
		return text // Unfolded, it can match fewer spellings but no wrong ones.
	}
	return folded
}

func collapseSpace(text string) string {
	var out strings.Builder
	out.Grow(len(text))
	for word := range strings.FieldsSeq(text) {
		if out.Len() > 0 {
			out.WriteByte(' ')
		}
		out.WriteString(word)
	}
	return out.String()
}

// foldCherokee finishes the job for cases.Fold, which swaps the two cases of this one script.
func foldCherokee(r rune) rune {
	if unicode.Is(unicode.Cherokee, r) {
		return unicode.ToUpper(r)
	}
	return r
}
