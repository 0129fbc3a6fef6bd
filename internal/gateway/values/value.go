// Package values reads addresses, links, numbers, accounts, paths and words out of text. It says where each one ends,
// and which spellings are the same value. docs/targets.md has the rules.
package values

import (
	"iter"
	"net/mail"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// Value is something that a call can act on.
type Value struct {
	Spelling string
	// Keys has a key for each way to read the value. Values that share a key are the same. A blank value has none.
	Keys []string
}

// The key of a phrase is the keys of its tokens with this between them. No token's key contains it.
const separator = "\n"

// longestPhrase is the most tokens that are looked for in a text. A longer value is only the same as its like.
const longestPhrase = 1024

// Of takes a decoded string, boolean or JSON number. Anything else is blank.
func Of(decoded any) Value {
	switch decoded := decoded.(type) {
	case bool:
		return ofText(strconv.FormatBool(decoded))
	case jsontext.Value:
		return Value{string(decoded), []string{jsonNumberKey(string(decoded))}}
	case string:
		return ofText(decoded)
	}
	return Value{}
}

func ofText(spelling string) Value {
	v, text := Value{Spelling: spelling}, strings.TrimSpace(spelling)
	if text == "" {
		return v
	}
	if key := wholeKey(text); key != "" {
		v.Keys = append(v.Keys, key)
	}
	if isPathSymbols(text) || IsLink(text) {
		return v // As a phrase, the folder "." would be any full stop.
	}
	var keys []string
	for t := range tokens(text) {
		if keys = append(keys, t.key); len(keys) > longestPhrase {
			keys = []string{strconv.Quote(text)}
			break
		}
	}
	if phrase := strings.Join(keys, separator); !slices.Contains(v.Keys, phrase) {
		v.Keys = append(v.Keys, phrase)
	}
	return v
}

// wholeKey reads all of a text as one value, which running text does not always allow. It is empty if it is not one.
func wholeKey(text string) string {
	switch {
	case strings.Contains(text, separator):
		return ""
	case IsLink(text):
		return LinkKey(text)
	case isPathSymbols(text) || isRooted(text) || isSpacedPath(text):
		return pathKey(text)
	case decimal.MatchString(text):
		return jsonNumberKey(text)
	}
	return accountKey(text)
}

// Recipients returns the addresses in a text such as "Ada <ada@x.example>; bo@x.example", or nil if it is no such list.
func Recipients(text string) (addresses []Value) {
	if !strings.Contains(text, "@") || !strings.ContainsAny(text, ",;<") {
		return nil
	}
	list, _ := mail.ParseAddressList(strings.ReplaceAll(text, ";", ",")) // It returns none with an error.
	for _, entry := range list {
		addresses = append(addresses, ofText(entry.Address))
	}
	return addresses
}

// Split returns all that a tool could act on when it is given a text: the text, or each address of a list.
func Split(text string) []Value {
	found := Recipients(text)
	if found == nil {
		return []Value{ofText(text)}
	}
	// A careless tool could take what stands in a display name for the target.
	for t := range tokens(text) {
		if strings.ContainsAny(t.key, `@/\`) || isAccount(t.key) {
			found = append(found, ofText(text[t.start:t.end]))
		}
	}
	return found
}

var address = regexp.MustCompile(`^[^@/]+@[^@/]+\.\pL[^@/.]+$`)

// Identifiers yields the addresses and the account and phone numbers in a text.
func Identifiers(text string) iter.Seq[Value] {
	return func(yield func(Value) bool) {
		for t := range tokens(text) {
			isAddress := strings.Contains(t.key, "@") && address.MatchString(t.key)
			if (isAddress || isAccount(t.key)) && !yield(ofText(text[t.start:t.end])) {
				return
			}
		}
	}
}

// Unwordlike yields the key and the end of each value in a text that is no ordinary word or small number.
func Unwordlike(text string) iter.Seq2[string, int] {
	const marks = digits + "@/"
	return func(yield func(string, int) bool) {
		// Every reply passes here, so the plain words between the marks are skipped.
		for at, mark := 0, -1; ; {
			if at > mark {
				ahead := strings.IndexAny(text[at:], marks)
				if ahead < 0 {
					return
				}
				mark = at + ahead
				at += strings.LastIndexAny(text[at:mark], " \n") + 1
			}
			t, _ := tokenAfter(text, at)
			if at = t.end; len(t.key) > 3 && strings.ContainsAny(t.key, marks) && !yield(t.key, t.end) {
				return
			}
		}
	}
}

// Phrases returns the keys of the words in a text, and those of the short phrases near its start.
// It stops at a number of words, and then complete is false.
func Phrases(text string) (words, phrases []string, complete bool) {
	const mostWords, phraseTokens, phrasesWithin = 4096, 6, 512
	var opening []string
	seen := map[string]bool{}
	for t := range tokens(text) {
		for _, key := range []string{t.key, t.alias} {
			if key != "" && !seen[key] && !isPunctuation(key) {
				seen[key], words = true, append(words, key)
			}
		}
		if len(words) > mostWords {
			return words, phrases, false
		}
		if len(opening) < phrasesWithin {
			opening = append(opening, t.key)
			for length := 2; length <= min(phraseTokens, len(opening)); length++ {
				phrases = append(phrases, strings.Join(opening[len(opening)-length:], separator))
			}
		}
	}
	return words, phrases, true
}
