package values

import (
	"strings"
	"unicode"
)

// IsLink reports whether all of a text is a link that starts with http://, https:// or www.
func IsLink(text string) bool {
	return (len(withoutScheme(text)) < len(text) || hasPrefixFold(text, "www.")) && !strings.ContainsFunc(text, unicode.IsSpace)
}

// LinkKey is equal for links that differ only in http or https, the letter case of the host, and a closing slash.
func LinkKey(link string) string {
	host, rest := cutHost(strings.TrimPrefix(withoutScheme(link), "//"))
	// Only a host's name can stand without its scheme. A word, a number or an address is not the same as a link.
	if host = fold(host); !strings.ContainsAny(host, ".:") || strings.Contains(host, "@") || decimal.MatchString(host) {
		host = "//" + host
	}
	return strings.ReplaceAll(host+strings.TrimSuffix(rest, "/"), separator, " ")
}

func withoutScheme(link string) string {
	for _, scheme := range []string{"https://", "http://"} {
		if hasPrefixFold(link, scheme) && len(link) > len(scheme) {
			return link[len(scheme):]
		}
	}
	return link
}

func hasPrefixFold(text, prefix string) bool {
	return len(text) >= len(prefix) && strings.EqualFold(text[:len(prefix)], prefix)
}

func cutHost(link string) (host, rest string) {
	if at := strings.IndexAny(link, "/?#"); at >= 0 {
		return link[:at], link[at:]
	}
	return link, ""
}

// hasHost reports whether a text with no scheme may still be a link, such as x.example/a. Its dots are then no path's.
func hasHost(text string) bool {
	host, _ := cutHost(text)
	return strings.HasPrefix(text, "//") || strings.Contains(host, ".") && isWord(first(host))
}

// startsLink reports whether a word and the text after it are a link.
func startsLink(word, after string) bool {
	if word == "" || after == "" || !strings.ContainsRune(":/?#", rune(after[0])) {
		return false
	}
	return strings.HasPrefix(after, "://") || after[0] != ':' && hasHost(word) && (after[0] == '/' || isWord(first(after[1:])))
}

// linkLen measures the link that a text starts with, without the punctuation that follows it in a sentence.
// The link runs on through apostrophes and brackets, or https://a.example'@b.example would be read as a.example.
func linkLen(text string) int {
	end, hostEnded := len(text), false
	afterScheme := strings.Index(text[:min(len(text), lookahead)], "://") + len("://")
	for i, r := range text {
		hostEnded = hostEnded || i >= afterScheme && strings.ContainsRune("/?#", r)
		isSoftEnd := isWidePunctuation(r) || unicode.IsSpace(r) || strings.HasPrefix(text[i:], "','")
		if endsLink(r) || strings.HasPrefix(text[i:], "](") || isSoftEnd && (hostEnded || !continuesHost(r, text[i:])) {
			end = i
			break
		}
	}
	return len(trimEnd(text[:end], ".,;:!?)]}'’*`"))
}

func endsLink(r rune) bool { return r <= '>' && strings.ContainsRune(" \t\n\f\r<>\"", r) }

// continuesHost reports whether a browser would find another host in what follows a mark. It reads 。 as a dot, and
// all that is before an @ as a user's name.
func continuesHost(mark rune, text string) bool {
	const longestHost = 256
	ahead := text[len(string(mark)):min(len(text), longestHost)]
	if end := strings.IndexAny(ahead, " \t\n\f\r<>\"/?#"); end >= 0 {
		ahead = ahead[:end]
	}
	next := first(ahead)
	return strings.ContainsAny(ahead, "@.") || len(ahead) > longestHost-8 && isASCII(ahead) || strings.ContainsRune("。．｡", mark) && isWord(next)
}
