package tools

import (
	"iter"
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

// term is a single value, ready to be compared with others and looked for in text.
type term struct {
	spelling string
	// key is equal for values that are the same target. It is empty for a blank value.
	key string
	// folded is what to look for in folded text. The path of a link, which ends it, must also match as it is.
	folded, path string
	isNumber     bool
	isLink       bool
}

var (
	linkStart = regexp.MustCompile(`^(?i:https?://|www\.)`)
	// Only a letter or digit keeps www. from starting one: Markdown makes a link of _www.a.example_ too.
	linkInWord = regexp.MustCompile(`(?i)(?:https?://|(?:\b|_)www\.).`)
	// decimal leaves out leading zeros and exponents, which in text more often belong to an id.
	decimal = regexp.MustCompile(`^-?(0|[1-9][0-9]*)(\.[0-9]+)?$`)
)

// termOf takes a decoded string, number or boolean. Anything else gives a blank term.
func termOf(value any) term {
	switch value := value.(type) {
	case bool:
		return termOf(strconv.FormatBool(value))
	case jsontext.Value:
		return numberTerm(string(value))
	case string:
		text := strings.TrimSpace(value)
		if decimal.MatchString(text) {
			return numberTerm(text)
		}
		if linkStart.MatchString(text) {
			return linkTerm(text)
		}
		folded := fold(text)
		return term{spelling: value, key: folded, folded: folded}
	}
	return term{}
}

func numberTerm(text string) term {
	// No folded text has a capital letter, so none has this key.
	return term{spelling: text, key: "N" + matchKey(text), folded: fold(text), isNumber: true}
}

func linkTerm(link string) term {
	address := link
	if start := linkStart.FindString(link); strings.HasSuffix(start, "/") && len(link) > len(start) {
		address = link[len(start):]
	}
	address = strings.TrimSuffix(address, "/")
	host, path := address, ""
	if at := strings.IndexAny(address, "/?#"); at >= 0 {
		host, path = address[:at], address[at:]
	}
	return term{spelling: link, key: "L" + fold(host) + path, folded: fold(address), path: path, isLink: true}
}

// equals takes a text for a link without its scheme, if the other term is a link.
func (t term) equals(other term) bool {
	if t.isLink != other.isLink {
		t, other = linkTerm(strings.TrimSpace(t.spelling)), linkTerm(strings.TrimSpace(other.spelling))
	}
	return t.key == other.key
}

// stem is the same for terms that are equal, and for links that differ only in letter case.
func (t term) stem() string {
	if t.isNumber {
		return t.key
	}
	return strings.TrimSuffix(t.folded, "/")
}

// links yields the links in text, without the punctuation that follows them in a sentence or in Markdown.
func links(text string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for word := range strings.FieldsFuncSeq(strings.ReplaceAll(text, "](", "] ("), endsLink) {
			// The pattern is too slow to try on every word of a long file.
			if !strings.Contains(word, "://") && !strings.Contains(word, "w.") && !strings.Contains(word, "W.") {
				continue
			}
			if at := linkInWord.FindStringIndex(word); at != nil {
				if link := trimLink(word[at[0]:]); linkStart.MatchString(link) && !yield(link) {
					return
				}
			}
		}
	}
}

// endsLink lets a link run on through apostrophes and brackets. Stopping early would read https://a.example'@b.example
// as a.example.
func endsLink(r rune) bool { return r <= '>' && strings.ContainsRune(" \t\n\f\r<>\"", r) }

// trimLink keeps the closing brackets that the link itself has opened, as in https://a.example/Go_(game).
func trimLink(found string) string {
	found = strings.TrimPrefix(found, "_")
	end := len(strings.TrimRightFunc(found, func(r rune) bool {
		return strings.ContainsRune(".,;:!?)]}'*`", r) || r >= utf8.RuneSelf && unicode.IsPunct(r)
	}))
	for open := strings.Count(found[:end], "(") - strings.Count(found[:end], ")"); open > 0 && strings.HasPrefix(found[end:], ")"); open-- {
		end++
	}
	return found[:end]
}

// fold lowers letter case and keeps every offset. That also keeps look-alikes such as the Kelvin sign apart from ASCII.
func fold(text string) string {
	return strings.Map(func(r rune) rune {
		if lower := unicode.ToLower(r); utf8.RuneLen(lower) == utf8.RuneLen(r) {
			return lower
		}
		return r
	}, text)
}
