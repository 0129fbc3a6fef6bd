package sample

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	// MinReasoning is the length, in characters, from which fresh samples hardly ever repeat their reasoning.
	MinReasoning = 200
	// A text of this many words is prose, which a model words anew each time.
	proseWords = 12
)

// Reasoning returns a digest of what a reply's text says around an answer that was picked out of it. It returns ""
// if that is too short to show a copy. It also does if none of the answers stands in the text: the answer was then
// computed from the text, as rows are from SQL, and good samples write such a text alike.
func Reasoning(text string, answers ...string) string {
	if len(text) < MinReasoning {
		return ""
	}
	parts, picked := Leaves(text), false
	for _, answer := range answers {
		if rest, found := without(parts, Leaves(answer)); found {
			parts, picked = rest, true
		}
	}
	// Code is no reasoning, even if its result happens to stand in it.
	for i, part := range parts {
		parts[i] = code.ReplaceAllString(part, "")
	}
	// Ids, names and dates are data, which fresh samples copy alike from their input.
	parts = slices.DeleteFunc(parts, func(part string) bool { return !IsProse(part) && utf8.RuneCountInString(part) < MinReasoning })
	if !picked || utf8.RuneCountInString(strings.Join(parts, "")) < MinReasoning {
		return ""
	}
	return Digest(parts...)
}

// code matches a fenced block, or a whole text that begins as a query or a program does, in lower case.
var code = regexp.MustCompile("(?s)```.*?```|" +
	`^(select\s.*\sfrom\s|with\s+(recursive\s+)?\w+\s+as\s*\(|(def|func|function)\s+\w+\(` +
	`|class\s+\w+[:(]|import\s+[\w.]+( as \w+)?[\n;]|from\s+[\w.]+\s+import\s|(const|var) \w+ = |\w+ = .*:\n[ \t]` +
	`|update\s+\S+\s+set\s|insert\s+into\s|delete\s+from\s|create\s+table\s|-- |// ).*`)

// without takes each piece of an answer out of the parts of a text, and reports whether all were there.
func without(parts, pieces []string) (rest []string, found bool) {
	rest = make([]string, len(parts))
	for i, part := range parts {
		rest[i] = strings.ToLower(part)
	}
	for _, piece := range pieces {
		piece = strings.ToLower(piece)
		// A field that is the piece goes before a mention of it in another field.
		i := slices.Index(rest, piece)
		if i < 0 {
			i = slices.IndexFunc(rest, func(part string) bool { return lastWordIndex(part, piece) >= 0 })
		}
		if i < 0 {
			return nil, false
		}
		at := lastWordIndex(rest[i], piece)
		rest[i] = strings.TrimSpace(rest[i][:at] + rest[i][at+len(piece):])
	}
	return rest, len(pieces) > 0
}

// lastWordIndex is strings.LastIndex for a piece that must not be a part of a longer word or number.
func lastWordIndex(text, piece string) int {
	for end := len(text); ; {
		at := strings.LastIndex(text[:end], piece)
		if at < 0 || !splitsWord(text, at) && !splitsWord(text, at+len(piece)) {
			return at
		}
		end = at + len(piece) - 1
	}
}

// splitsWord looks only at ASCII, because some scripts put no space between words.
func splitsWord(text string, at int) bool {
	inWord := func(c byte) bool {
		return c < utf8.RuneSelf && (c == '_' || unicode.IsLetter(rune(c)) || unicode.IsDigit(rune(c)))
	}
	return at > 0 && at < len(text) && inWord(text[at-1]) && inWord(text[at])
}

var codeFence = regexp.MustCompile("(?is)^```(?:json)?(.*)```$")

// Leaves returns the strings, numbers and truth values inside JSON data, fenced or not, in a fixed order.
// Any other text is returned whole. What is blank is left out.
func Leaves(text string) []string {
	data := codeFence.ReplaceAllString(strings.TrimSpace(text), "$1")
	decoder := json.NewDecoder(strings.NewReader(data))
	decoder.UseNumber()
	var tree any
	if !json.Valid([]byte(data)) || decoder.Decode(&tree) != nil {
		tree = text
	}
	return appendLeaves(nil, tree)
}

func appendLeaves(leaves []string, tree any) []string {
	switch tree := tree.(type) {
	case nil:
	case []any:
		for _, child := range tree {
			leaves = appendLeaves(leaves, child)
		}
	case map[string]any:
		for _, field := range slices.Sorted(maps.Keys(tree)) {
			leaves = appendLeaves(leaves, tree[field])
		}
	default:
		if leaf := strings.TrimSpace(fmt.Sprint(tree)); leaf != "" {
			leaves = append(leaves, leaf)
		}
	}
	return leaves
}

// IsProse reports whether a text has so many words that a model would word it anew each time.
func IsProse(text string) bool {
	words := 0
	for range strings.FieldsSeq(text) {
		if words++; words == proseWords {
			return true
		}
	}
	return false
}

// Digest is equal for equal lists of texts.
func Digest(parts ...string) string {
	hash := sha256.New()
	for _, part := range parts {
		fmt.Fprintf(hash, "%d:%s", len(part), part)
	}
	return fmt.Sprintf("%x", hash.Sum(nil))
}
