package values

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

// wordKeys returns the key and the alias of a token that is no link or path.
func wordKeys(before, word string) (key, alias string) {
	if strings.ContainsFunc(word, unicode.IsDigit) {
		if key, alias = numberKeys(before, word); key != "" {
			return key, alias
		}
		if key = accountKey(word); key != "" {
			return key, ""
		}
		alias = amountKey(before, word)
	}
	key = strings.ReplaceAll(fold(word), separator, " ")
	if owner, ok := strings.CutSuffix(key, "'s"); ok {
		return key, owner
	}
	// A ligature or a wide letter vouches for the plain one, and never the other way. "10²" is not 102.
	if alias == "" && !isASCII(word) && !norm.NFKC.IsNormalString(word) && !strings.ContainsFunc(word, isOtherNumber) {
		alias = fold(norm.NFKC.String(key))
	}
	return key, alias
}

func isOtherNumber(r rune) bool { return unicode.Is(unicode.No, r) }

func isASCII(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return r >= utf8.RuneSelf })
}

// fold gives one spelling to the letter cases and the normal forms of a text. It turns no other letter into an ASCII
// one, as Unicode would the Kelvin sign and the dotted İ.
func fold(text string) string {
	if isASCII(text) {
		return strings.ToLower(text)
	}
	if !strings.ContainsRune(text, '\u212a') {
		text = norm.NFC.String(text)
	}
	return strings.Map(func(r rune) rune {
		switch lower := unicode.ToLower(r); {
		case r == '’':
			return '\''
		case r == 'ς':
			return 'σ'
		case strings.ContainsRune(hyphens, r):
			return '-'
		case r < utf8.RuneSelf || lower >= utf8.RuneSelf:
			return lower
		}
		return r
	}, text)
}
