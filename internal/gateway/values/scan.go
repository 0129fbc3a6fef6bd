package values

import (
	"iter"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/clipperhouse/uax29/v2/words"
)

// token is one whole value in a text, or one mark of punctuation. Where it is in doubt whether two things belong
// together, they are one token. Then neither vouches, and the turn is held.
type token struct {
	start, end int
	key        string
	// alias is the key of a second value that the token stands for, such as the number in "42EUR". It may be empty.
	alias string
}

func tokens(text string) iter.Seq[token] {
	return func(yield func(token) bool) {
		for t, ok := tokenAfter(text, 0); ok && yield(t); {
			t, ok = tokenAfter(text, t.end)
		}
	}
}

func tokenAfter(text string, at int) (token, bool) {
	rest := strings.TrimLeftFunc(text[at:], unicode.IsSpace)
	if rest == "" {
		return token{}, false
	}
	t := token{start: len(text) - len(rest)}
	before := text[:t.start]
	length := wordLen(before, rest)
	switch after, quoted := rest[length:], quotedPath(before, rest); {
	case quoted != "":
		length = len(quoted)
		t.key, t.alias = pathKeys(before, quoted, rest[length:])
	case startsLink(rest[:length], after):
		length = max(length, linkLen(rest))
		t.key = LinkKey(rest[:length])
	case length > 0 && isSlash(first(after)) || isRooted(rest) || startsFileName(before, rest[:length], after):
		length = pathLen(before, rest)
		t.key, t.alias = pathKeys(before, rest[:length], rest[length:])
	case length > 0:
		length = groupsLen(rest, length)
		t.key, t.alias = wordKeys(before, rest[:length])
	case isPathSymbols(rest[:1]):
		length = len(rest) - len(strings.TrimLeft(rest, rest[:1]))
		t.key, t.alias = pathKeys(before, rest[:length], rest[length:])
	default:
		_, length = utf8.DecodeRuneInString(rest)
		t.key = rest[:length]
	}
	t.end = t.start + length
	return t, true
}

// wordLen measures the word, number or address that a text starts with. Its words are never shorter than Unicode's,
// but that a single colon ends one, as in "to:ada", and so does a change to a script that is written without spaces.
func wordLen(before, text string) int {
	end, isAddress := 0, false
	if r := first(text); isUnspaced(r) {
		// Such a script gives no sign of where a path or an address starts, so one takes all that is before it.
		ahead := text[:min(len(text), lookahead)]
		end = len(ahead) - len(strings.TrimLeftFunc(ahead, isUnspaced))
		if next := first(text[end:]); next != '@' && !isSlash(next) {
			return len(words.FromString(text[:len(ahead)-len(strings.TrimLeftFunc(ahead[end:], unicode.IsMark))]).First())
		}
	} else if r == '.' && last(before) != '.' && isWord(first(text[1:])) {
		end = 1 // as in .50 and .env
	}
	for end < len(text) {
		r, size := utf8.DecodeRuneInString(text[end:])
		switch {
		case isWord(r):
			isAddress = isAddress || r == '@'
		case end == 0 || !joins(text[:end], r, text[end+size:], isAddress):
			return end
		}
		end += size
	}
	return end
}

// lookahead keeps the time linear. No address has a longer local part.
const lookahead = 64

var (
	restOfLocalPart = regexp.MustCompile(`^[\pL\pM\pN_.+'!#$%&*=?^{}~-]*@`)
	secondColon     = regexp.MustCompile(`^\w*:[\w:]`)
	addressLabel    = regexp.MustCompile(`(?i)(mail|address|user|recipient|sender|^to|^b?cc|^from)$`)
)

// joins reports whether a character that is not part of every word is part of this one.
func joins(word string, r rune, after string, isAddress bool) bool {
	previous, next := last(word), first(after)
	switch {
	case r == ' ':
		return false
	case isUnspaced(r):
		return isAddress && (previous == '@' || previous == '.' || isUnspaced(previous))
	case r == '.':
		return isWord(next) || isAddress && isUnspaced(next)
	case r == '\'' || r == '’' || r == '·' || r >= utf8.RuneSelf && unicode.Is(unicode.Cf, r):
		return isWord(next)
	case r == ':' && (isWord(next) || next == ':') && (strings.Contains(tail(word), ":") || secondColon.MatchString(after[:min(len(after), lookahead)])):
		return true // as in 2001:db8::1 and arn:aws:s3
	case r == ':' && unicode.IsDigit(next): // a time, or a host and its port
		return unicode.IsDigit(previous) || word == "localhost" || strings.Contains(tail(word), ".")
	case strings.ContainsRune(",٫٬–", r):
		return unicode.IsDigit(previous) && unicode.IsDigit(next)
	case r == '，' || r == '．':
		return previous >= utf8.RuneSelf && unicode.IsDigit(previous) && unicode.IsDigit(next)
	case strings.ContainsRune("!#$%&*=?^{}~", r) && !isAddress:
		ahead := after[:min(len(after), lookahead)]
		return strings.Contains(ahead, "@") && restOfLocalPart.MatchString(ahead) && (r != '=' || !addressLabel.MatchString(tail(word)))
	}
	return false
}

func isWord(r rune) bool {
	if r < utf8.RuneSelf {
		return isAlphanumeric(r) || r == '_' || r == '@' || r == '+' || r == '-'
	}
	return unicode.In(r, unicode.L, unicode.M, unicode.N) && !isUnspaced(r) || strings.ContainsRune(hyphens, r)
}

// hyphens are what word processors and models write for "-".
const hyphens = "\u2010\u2011\u2212"

func isAlphanumeric(r rune) bool { return 'a' <= r|0x20 && r|0x20 <= 'z' || '0' <= r && r <= '9' }

// isUnspaced is true of the scripts in which a value can stand in a sentence with no space after it.
func isUnspaced(r rune) bool {
	return r >= 'ก' && !unicode.IsDigit(r) && (r == 'ー' || unicode.In(r,
		unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Hangul, unicode.Thai, unicode.Lao, unicode.Khmer, unicode.Myanmar))
}

func isPunctuation(key string) bool {
	return !strings.ContainsFunc(key, func(r rune) bool { return isWord(r) || isUnspaced(r) })
}

func first(text string) rune {
	r, _ := utf8.DecodeRuneInString(text)
	return r
}

func last(text string) rune {
	r, _ := utf8.DecodeLastRuneInString(text)
	return r
}

func tail(text string) string { return text[max(0, len(text)-lookahead):] }
