package values

import (
	"html"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

// Spelled is the letters of a text, and the words that they form.
type Spelled struct {
	Letters []byte
	Words   []Word
}

// Word is a run of letters or of digits.
type Word struct {
	// letters is the number of bytes of letters before the word, and start and end its place in the text.
	letters, start, end int32
}

// Spell is Letters with the places of the words.
func Spell(text string) (s Spelled) {
	s.Letters = spell(text, &s.Words)
	return s
}

// Through returns the letters from one word to another.
func (s Spelled) Through(first, last int) []byte {
	if last+1 == len(s.Words) {
		return s.Letters[s.Words[first].letters:]
	}
	return s.Letters[s.Words[first].letters:s.Words[last+1].letters]
}

// Span returns the place in the text of the same.
func (s Spelled) Span(first, last int) (start, end int) {
	return int(s.Words[first].start), int(s.Words[last].end)
}

// Letters returns the letters and digits of a text, as a reader sees them. No wrapping, escaping, accent, letter case,
// invisible character or look-alike changes them.
func Letters(text string) []byte { return spell(text, nil) }

func spell(text string, words *[]Word) []byte {
	letters := make([]byte, 0, len(text))
	var previous rune // a letter of the word that is open, or 0
	for at := 0; at < len(text); {
		r, size, before := rune(text[at]), 1, len(letters)
		if r == '\\' || r == '&' || r == '%' || r >= utf8.RuneSelf {
			r, size = nextRune(text[at:])
		}
		switch letters = appendLetter(letters, r); {
		case len(letters) == before:
			previous = 0
		case words != nil:
			if previous == 0 || unicode.IsDigit(previous) != unicode.IsDigit(r) || isUnspaced(previous) || isUnspaced(r) {
				*words = append(*words, Word{letters: int32(before), start: int32(at)})
			}
			(*words)[len(*words)-1].end, previous = int32(at+size), r
		}
		at += size
	}
	return letters
}

// Each of these Cyrillic and Greek letters looks, in one of its cases, like the Latin letter at its place.
var lookAlikes, latinLetters = []rune("авекмнорстухіјѕαβεζηικμνορτυχ"), "abekmhopctyxijsabezhikmnoptyx"

func appendLetter(letters []byte, r rune) []byte {
	const tags = 0xe0000 // Unicode has an invisible copy of ASCII here, which models read.
	switch r = unicode.ToLower(r); {
	case r == 'o':
		return append(letters, '0')
	case r < utf8.RuneSelf && isAlphanumeric(r):
		return append(letters, byte(r))
	case r < utf8.RuneSelf:
		return letters
	case r&^0x7f == tags:
		return appendLetter(letters, r-tags)
	case unicode.IsDigit(r):
		return append(letters, plainDigits(string(r))...)
	}
	if at := slices.Index(lookAlikes, r); at >= 0 {
		return appendLetter(letters, rune(latinLetters[at]))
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
