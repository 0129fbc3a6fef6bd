package passages

import (
	"html"
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// word is a place at which a passage may start or end.
type word struct {
	// letters is the number of bytes of letters before the word, and start and end its place in the text.
	letters, start, end int32
}

// lettersOf returns the letters and digits of a text, in lower case. Frameworks indent, wrap and escape what they paste,
// and none of that changes them. It appends the text's words to a list, unless that is nil.
func lettersOf(text string, words *[]word) []byte {
	letters := make([]byte, 0, len(text))
	isInWord := false
	for at := 0; at < len(text); {
		r, size := rune(text[at]), 1
		if r == '\\' || r == '&' || r >= utf8.RuneSelf {
			r, size = nextRune(text[at:])
		}
		isKept, isAlone := isLetter(r), r >= utf8.RuneSelf && standsAlone(r)
		if isKept {
			if words != nil {
				if !isInWord || isAlone {
					*words = append(*words, word{letters: int32(len(letters)), start: int32(at)})
				}
				(*words)[len(*words)-1].end = int32(at + size)
			}
			letters = utf8.AppendRune(letters, unicode.ToLower(r))
		}
		isInWord, at = isKept && !isAlone, at+size
	}
	return letters
}

var entity = regexp.MustCompile(`^&(amp;)*(#\d+|#[xX][[:xdigit:]]+|amp|lt|gt|quot|apos);`)

// nextRune reads an escape of JSON or HTML as the character that it stands for, however often it was escaped again.
func nextRune(text string) (r rune, size int) {
	if text[0] == '&' {
		if found := entity.FindStringSubmatch(text[:min(len(text), 32)]); found != nil {
			r, _ = utf8.DecodeRuneInString(html.UnescapeString("&" + found[2] + ";"))
			return r, len(found[0])
		}
	}
	if text[0] != '\\' {
		return utf8.DecodeRuneInString(text)
	}
	rest := strings.TrimLeft(text, `\`)
	size = len(text) - len(rest)
	if len(rest) >= len("u0000") && rest[0] == 'u' {
		if code, err := strconv.ParseUint(rest[1:5], 16, 16); err == nil {
			return rune(code), size + len("u0000")
		}
	}
	if rest != "" && strings.Contains("nrt", rest[:1]) {
		size++
	}
	return ' ', size
}

// isLetter leaves out what JSON escapes as a pair of surrogates.
func isLetter(r rune) bool {
	if r < utf8.RuneSelf {
		return 'a' <= r|0x20 && r|0x20 <= 'z' || '0' <= r && r <= '9'
	}
	return r <= 0xffff && (unicode.IsLetter(r) || unicode.IsDigit(r))
}

// standsAlone is true of the letters of scripts that need no spaces between their words.
func standsAlone(r rune) bool {
	return r >= 'ก' && unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Thai, unicode.Lao, unicode.Khmer, unicode.Myanmar)
}
