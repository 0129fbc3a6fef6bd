// Package passages remembers what models have said, so that it is still their words when a framework puts it into a
// system or user message. It keeps keyed hashes and no text. docs/targets.md has the rules.
package passages

import (
	"bytes"
	"math"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/merge-arbiter/arbiterd/internal/gateway/tools"
	"github.com/merge-arbiter/arbiterd/internal/gateway/values"
)

// Passage is a reply's whole text, or one whole argument of its calls.
type Passage struct {
	// After is the number of the conversation's messages that came before the reply. In sets it to all of them.
	After int

	text       string
	letters    []byte
	isArgument bool
	// isShort marks an argument that is too short to be a passage. It is known again only as all of a message, or as all
	// of a string in JSON.
	isShort bool
	// mayVouch is false far into a long reply. To find what words vouch for takes hundreds of times their size in memory.
	mayVouch bool
	cuts     []cut
}

// cut is a place after a value. A program that shortens the passage there, or later, still relays that value.
type cut struct {
	key string
	// end is its place in the passage, and letters are those before it.
	end     int
	letters []byte
}

// shortest is the fewest characters of a passage.
const shortest = 20

func newPassage(text string, isArgument bool) Passage {
	const mostCuts, shortestCut, cutsWithin = 32, 64, 16 << 10
	p := Passage{After: math.MaxInt, text: strings.TrimSpace(text), letters: values.Letters(text), isArgument: isArgument}
	// Of the scripts that need no spaces between words, Thai is the first in Unicode.
	isPhrase := strings.ContainsFunc(p.text, func(r rune) bool { return unicode.IsSpace(r) || r >= 'ก' })
	if p.isShort = utf8.RuneCountInString(p.text) < shortest || !isPhrase || len(p.letters) < shortestOpening; p.isShort || len(p.text) <= shortestCut {
		return p
	}
	// A user may well write "the reservation ZFA04Y" after a reply began that way, so no cut has so few words.
	earliest := strings.LastIndexFunc(p.text[:shortestCut+1], unicode.IsSpace)
	var last cut
	for key, end := range values.Unwordlike(p.text) {
		if len(p.cuts) == mostCuts || end > cutsWithin {
			break
		}
		if end = max(end, earliest); end >= shortest && !slices.ContainsFunc(p.cuts, func(c cut) bool { return c.key == key }) {
			// The letters differ from the passage's if the value ends within an escape.
			if more := values.Letters(p.text[last.end:end]); bytes.HasPrefix(p.letters[len(last.letters):], more) {
				last = cut{key, end, p.letters[:len(last.letters)+len(more)]}
				p.cuts = append(p.cuts, last)
			}
		}
	}
	return p
}

// In returns the passages of a reply. If its text is JSON, each string in it is one too, as a program will take it apart.
func In(text string, calls []tools.Call, settings *tools.Settings) (found []Passage) {
	const vouchingBytes, ofEach = 32 << 10, 4 << 10
	room := vouchingBytes
	add := func(text string, isArgument, isEffect bool) {
		if len(text) < shortest && !isEffect {
			return
		}
		p := newPassage(text, isArgument)
		// A sub-agent's whole task can be one account or address.
		if !p.isShort || isEffect && strings.ContainsAny(strings.TrimRight(p.text, "."), "@/.0123456789") && len(p.letters) > 0 {
			p.mayVouch, room = room > 0, room-min(len(text), ofEach)
			found = append(found, p)
		}
	}
	addStrings := func(document string, isArgument, isEffect bool) {
		// What follows a mistake is no argument that a tool was given.
		for d := jsontext.NewDecoder(bytes.NewBufferString(document), jsontext.AllowInvalidUTF8(true)); ; {
			token, err := d.ReadToken()
			if err != nil {
				return
			}
			if token.Kind() == '"' {
				add(token.String(), isArgument, isEffect)
			}
		}
	}
	for _, call := range calls {
		addStrings(call.Arguments, true, settings.IsEffect(call))
	}
	// Some servers put a model's reasoning ahead of its text, and frameworks pass on only what follows it.
	if _, answer, reasoned := strings.Cut(text, "</think>"); reasoned {
		add(text, false, false)
		text = answer
	}
	if inner := strings.TrimSpace(strings.TrimPrefix(strings.TrimSpace(text), "```json")); inner != "" && (inner[0] == '{' || inner[0] == '[') {
		addStrings(inner, false, false)
	}
	add(text, false, false)
	return found
}
