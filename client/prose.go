package client

import (
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"
)

const (
	// Fresh samples hardly ever repeat a text of this many characters.
	replayedTextLength = 200
	// A text of this many words is prose, which a model words anew each time.
	proseWords = 12
	// This many different proses show that a vote will not agree.
	proseVoters = 3
)

var codeFence = regexp.MustCompile("(?is)^```(?:json)?(.*)```$")

// textsIn returns the strings inside JSON data, fenced or not, in a fixed order. Any other text is returned whole.
func textsIn(text string) []string {
	text = strings.TrimSpace(text)
	var tree any
	if json.Unmarshal([]byte(codeFence.ReplaceAllString(text, "$1")), &tree) != nil {
		return []string{text}
	}
	return appendStrings(nil, tree)
}

func appendStrings(texts []string, tree any) []string {
	switch tree := tree.(type) {
	case string:
		return append(texts, strings.TrimSpace(tree))
	case []any:
		for _, child := range tree {
			texts = appendStrings(texts, child)
		}
	case map[string]any:
		for _, field := range slices.Sorted(maps.Keys(tree)) {
			texts = appendStrings(texts, tree[field])
		}
	}
	return texts
}

func textsInAll(documents []string) (texts []string) {
	for _, document := range documents {
		texts = append(texts, textsIn(document)...)
	}
	return texts
}

func isProse(text string) bool {
	words := 0
	for range strings.FieldsSeq(text) {
		if words++; words == proseWords {
			return true
		}
	}
	return false
}

// unvotedTextIDs returns an id for what the documents say beside the voted parts, if that is long enough to show a replay.
func unvotedTextIDs(documents, voted []string) []string {
	if !slices.ContainsFunc(documents, func(document string) bool { return len(document) >= replayedTextLength }) {
		return nil
	}
	votedTexts := map[string]bool{}
	for _, text := range textsInAll(voted) {
		votedTexts[text] = true
	}
	var unvoted []string
	length := 0
	for _, text := range textsInAll(documents) {
		// Ids, names and dates are data, which honest samples copy alike from their input.
		if votedTexts[text] || !isProse(text) && utf8.RuneCountInString(text) < replayedTextLength {
			continue
		}
		unvoted = append(unvoted, text)
		for _, part := range voted {
			text = strings.Replace(text, strings.TrimSpace(part), "", 1)
		}
		length += utf8.RuneCountInString(strings.TrimSpace(text))
	}
	if length < replayedTextLength {
		return nil
	}
	return []string{"text-" + digest(unvoted...)}
}

// differInProse reports whether there are enough voters, each with prose on its ballot that no other has.
func differInProse(voters []*outcome) bool {
	seen := map[string]bool{}
	for _, voter := range voters {
		prose := slices.DeleteFunc(textsInAll(voter.voted()), func(text string) bool { return !isProse(text) })
		key := normalize(strings.Join(prose, " "), MatchText)
		if key == "" || seen[key] {
			return false
		}
		seen[key] = true
	}
	return len(voters) >= proseVoters
}

// voted returns the parts of an outcome that its ballot stands for.
func (o *outcome) voted() []string {
	parts := []string{o.answer}
	for _, effect := range o.effects {
		parts = append(parts, effect.votedArgs)
	}
	return parts
}

// whole returns an outcome's value and its effects' arguments, whether or not they are voted on.
func (o *outcome) whole() []string {
	parts := []string{string(o.value)}
	for _, effect := range o.effects {
		parts = append(parts, string(effect.args))
	}
	return parts
}
