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
}

var (
	linkStart = regexp.MustCompile(`^(?i:https?://|www\.)`)
	// A link runs on through quotes and brackets. Stopping early would read https://a.example'@b.example as a.example.
	linkInText = regexp.MustCompile(`(?i:https?://|\bwww\.)[^\s<>"]+`)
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
		if start := linkStart.FindString(text); start != "" {
			return linkTerm(text, start)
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

func linkTerm(link, start string) term {
	address := link
	if strings.HasSuffix(start, "/") && len(link) > len(start) {
		address = link[len(start):]
	}
	address = strings.TrimSuffix(address, "/")
	host, path := address, ""
	if at := strings.IndexAny(address, "/?#"); at >= 0 {
		host, path = address[:at], address[at:]
	}
	return term{spelling: link, key: fold(host) + path, folded: fold(address), path: path}
}

// links yields the links in text, without the punctuation that follows them in a sentence or in Markdown.
func links(text string) iter.Seq[string] {
	closes := func(r rune) bool {
		return strings.ContainsRune(".,;:!?)]}'*`", r) || r >= utf8.RuneSelf && unicode.IsPunct(r)
	}
	return func(yield func(string) bool) {
		for rest := strings.ReplaceAll(text, "](", "] ("); ; {
			at := linkInText.FindStringIndex(rest)
			if at == nil {
				return
			}
			if link := strings.TrimRightFunc(rest[at[0]:at[1]], closes); linkStart.MatchString(link) && !yield(link) {
				return
			}
			rest = rest[at[1]:]
		}
	}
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
