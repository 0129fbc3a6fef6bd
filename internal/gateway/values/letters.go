package values

import (
	"html"
	"iter"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

// Word is a run of letters or of digits, and its place in a text.
type Word struct {
	// Letters are as a reader sees them. No escape, accent or letter case changes them, and O is 0.
	Letters    []byte
	Start, End int
}

// Words yields the words of a text. Each one's letters are overwritten by the next.
func Words(text string) iter.Seq[Word] {
	return func(yield func(Word) bool) {
		var word Word
		var previous rune
		for at, size := 0, 0; at < len(text); at += size {
			r, before := rune(text[at]), len(word.Letters)
			if size = 1; r == '\\' || r == '&' || r == '%' || r >= utf8.RuneSelf {
				r, size = nextRune(text[at:])
			}
			letters := appendLetter(word.Letters, r)
			if before > 0 && (len(letters) == before || unicode.IsDigit(previous) != unicode.IsDigit(r) || isUnspaced(previous) || isUnspaced(r)) {
				if !yield(word) {
					return
				}
				letters, before = append(letters[:0], letters[before:]...), 0
			}
			if before == 0 {
				word.Start = at
			}
			word.Letters, word.End, previous = letters, at+size, r
		}
		if len(word.Letters) > 0 {
			yield(word)
		}
	}
}

// Letters returns those of all the words in a text, which are the same however it is spaced, wrapped or marked up.
func Letters(text string) []byte {
	letters := make([]byte, 0, len(text))
	for word := range Words(text) {
		letters = append(letters, word.Letters...)
	}
	return letters
}

func appendLetter(letters []byte, r rune) []byte {
	const tags = 0xe0000 // Unicode has an invisible copy of ASCII here, which models read.
	switch {
	case r|0x20 == 'o':
		return append(letters, '0')
	case r < utf8.RuneSelf && isAlphanumeric(r):
		return append(letters, byte(r)|0x20)
	case r < utf8.RuneSelf:
		return letters
	case r != unicode.ToLower(r):
		return appendLetter(letters, unicode.ToLower(r))
	case r&^0x7f == tags:
		return appendLetter(letters, r-tags)
	case unicode.IsDigit(r):
		return append(letters, plainDigits(string(r))...)
	}
	parts := norm.NFKD.PropertiesString(string(r)).Decomposition()
	for _, part := range string(parts) {
		letters = appendLetter(letters, part)
	}
	if parts == nil && unicode.IsLetter(r) {
		return utf8.AppendRune(letters, r)
	}
	return letters
}

var (
	backslashEscape = regexp.MustCompile(`^(?:u([dD][89abAB][[:xdigit:]]{2})\\+)?(?:u([[:xdigit:]]{4})|U([[:xdigit:]]{8})|x([[:xdigit:]]{2}))`)
	percentEscapes  = regexp.MustCompile(`^(%[[:xdigit:]]{2}){1,4}`)
	restOfEntity    = regexp.MustCompile(`^#?[[:alnum:]]{1,30};`)
)

// nextRune reads an escape of JSON, Python, HTML or a link as its character, however often it was escaped again.
func nextRune(text string) (r rune, size int) {
	switch r, size = utf8.DecodeRuneInString(text); r {
	case '\\':
		r, size = afterBackslashes(text)
	case '%':
		if decoded, _ := url.PathUnescape(percentEscapes.FindString(text)); decoded != "" {
			r, size = utf8.DecodeRuneInString(decoded)
			size *= len("%00")
		}
	}
	for r == '&' {
		name := restOfEntity.FindString(text[size:])
		if name == "" {
			break
		}
		r, size = first(html.UnescapeString("&"+name)), size+len(name)
	}
	return r, size
}

func afterBackslashes(text string) (r rune, size int) {
	rest := strings.TrimLeft(text, `\`)
	size = len(text) - len(rest)
	if strings.ContainsRune("nrt", first(rest)) {
		return ' ', size + 1
	}
	found := backslashEscape.FindStringSubmatch(rest)
	if found == nil {
		return ' ', size
	}
	code, _ := strconv.ParseInt(found[2]+found[3]+found[4], 16, 32) // One that is too large is no letter.
	if high, err := strconv.ParseInt(found[1], 16, 32); err == nil {
		return utf16.DecodeRune(rune(high), rune(code)), size + len(found[0])
	}
	return rune(code), size + len(found[0])
}
