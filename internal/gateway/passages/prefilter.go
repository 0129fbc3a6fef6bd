package passages

import (
	"bytes"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// identifier fits the words that are worth reading a conversation for: addresses, paths and what has a digit.
var identifier = regexp.MustCompile(`[A-Za-z0-9]{2,}@|/[A-Za-z0-9]{2,}|[A-Za-z]*[0-9][A-Za-z0-9]{2,}|[A-Za-z]+[0-9]{2}`)

// NeedConversation is a quick test on the bytes of a request, which spares most turns with no effect from reading it.
// It is false if no passage can have stood in the request, and no argument has an identifier from it.
func NeedConversation(passages []Passage, request []byte) bool {
	const mostSearches = 16
	var pieces []string
	for _, p := range passages {
		part := plainPart(p)
		if pieces = append(pieces, part); p.isArgument {
			for _, word := range identifier.FindAllString(p.text, mostSearches) {
				pieces = append(pieces, strings.Trim(word, "/"))
			}
		} else if lower := strings.ToLower(part); lower != part { // A title may quote with more capitals.
			pieces = append(pieces, lower)
		}
	}
	return len(pieces) > mostSearches || slices.ContainsFunc(pieces, func(piece string) bool { return contains(request, piece) })
}

// plainPart returns a few words from near the start of a passage, with no character that JSON must escape.
func plainPart(p Passage) (longest string) {
	opening := min(len(p.text), 120)
	if p.cuts != nil {
		opening = min(opening, p.cuts[0].end)
	}
	isMark := func(r rune) bool { return r != ' ' && !unicode.IsLetter(r) && !unicode.IsDigit(r) || r > 0xffff }
	for part := range strings.FieldsFuncSeq(p.text[:opening], isMark) {
		if part = strings.TrimSpace(part); len(part) > len(longest) {
			longest = part
		}
	}
	_, firstLetter := utf8.DecodeRuneInString(longest) // A quote may change its case.
	return longest[firstLetter:]
}

// commonestFirst has the usual characters of a request in English and JSON.
const commonestFirst = " etaoinsrlcdhump01gf2bwyvk"

// contains skips from one of a piece's rarest character to the next. In English that is several times as fast as
// bytes.Contains, which every turn with no effect would feel. Other scripts are looked for both as they are and escaped.
func contains(request []byte, piece string) bool {
	if escaped := strconv.QuoteToASCII(piece); piece == "" || len(escaped) > len(piece)+len(`""`) {
		return bytes.Contains(request, []byte(piece)) || bytes.Contains(request, []byte(strings.Trim(escaped, `"`)))
	}
	rarity := func(i int) uint { return uint(strings.IndexByte(commonestFirst, piece[i])) } // -1 is the greatest.
	rarest := 0
	for i := range len(piece) {
		if rarity(i) > rarity(rarest) {
			rarest = i
		}
	}
	for start := 0; start+len(piece) <= len(request); start++ {
		skip := bytes.IndexByte(request[start+rarest:], piece[rarest])
		if start += skip; skip < 0 || start+len(piece) > len(request) {
			break
		}
		if string(request[start:start+len(piece)]) == piece {
			return true
		}
	}
	return false
}
