package match

import (
	"bytes"
	"encoding/json"
	"slices"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

const (
	maxJSONDepth      = 100
	maxExponentDigits = 4
)

// canonicalJSON returns a form that is equal exactly when two JSON texts mean the same.
// Decoding with encoding/json would not do: it keeps the last of two equal keys and turns
// every lone surrogate into U+FFFD, so answers that differ would vote together.
func canonicalJSON(text string) (string, Flaw) {
	if !json.Valid([]byte(text)) {
		return "", NotJSON
	}
	w := jsonWalker{rest: text}
	key := w.value(make([]byte, 0, len(text)), 0)
	if w.flaw != NoFlaw {
		return "", w.flaw
	}
	return string(key), NoFlaw
}

// jsonWalker rewrites text that is known to be valid JSON.
type jsonWalker struct {
	rest string
	flaw Flaw
}

// peek returns the next token's first byte. Valid JSON needs no help from its separators.
func (w *jsonWalker) peek() byte {
	w.rest = strings.TrimLeft(w.rest, " \t\r\n,:")
	return w.rest[0]
}

func (w *jsonWalker) value(out []byte, depth int) []byte {
	switch first := w.peek(); first {
	case '{', '[':
		if depth == maxJSONDepth {
			w.flaw = TooDeep
			return out
		}
		w.rest = w.rest[1:]
		if first == '{' {
			out = w.object(out, depth+1)
		} else {
			out = w.array(out, depth+1)
		}
		w.rest = w.rest[1:]
		return out
	case '"':
		return w.text(out)
	}
	end := strings.IndexAny(w.rest, " \t\r\n,]}")
	if end < 0 {
		end = len(w.rest)
	}
	token := w.rest[:end]
	w.rest = w.rest[end:]
	if token == "true" || token == "false" || token == "null" {
		return append(out, token...)
	}
	return w.number(out, token)
}

func (w *jsonWalker) array(out []byte, depth int) []byte {
	out = append(out, '[')
	for w.flaw == NoFlaw && w.peek() != ']' {
		out = append(w.value(out, depth), ',')
	}
	return append(out, ']')
}

func (w *jsonWalker) object(out []byte, depth int) []byte {
	type member struct {
		text    []byte
		keySize int
	}
	var members []member
	for w.flaw == NoFlaw && w.peek() != '}' {
		key := w.text(nil)
		members = append(members, member{w.value(append(key, ':'), depth), len(key)})
	}
	byKey := func(a, b member) int { return bytes.Compare(a.text[:a.keySize], b.text[:b.keySize]) }
	slices.SortFunc(members, byKey)
	out = append(out, '{')
	for i, m := range members {
		if i > 0 && byKey(members[i-1], m) == 0 {
			w.flaw = RepeatedKey
		}
		out = append(append(out, m.text...), ',')
	}
	return append(out, '}')
}

// text appends a string in which only quotes, backslashes and lone surrogates are escaped.
func (w *jsonWalker) text(out []byte) []byte {
	out = append(out, '"')
	w.rest = w.rest[1:]
	for {
		plain := strings.IndexAny(w.rest, `"\`)
		out = append(out, w.rest[:plain]...)
		w.rest = w.rest[plain:]
		if w.rest[0] == '"' {
			w.rest = w.rest[1:]
			return append(out, '"')
		}
		switch r := w.escape(); {
		case r == '"' || r == '\\':
			out = append(out, '\\', byte(r))
		case utf16.IsSurrogate(r):
			out = strconv.AppendInt(append(out, `\u`...), int64(r), 16)
		default:
			out = utf8.AppendRune(out, r)
		}
	}
}

func (w *jsonWalker) escape() rune {
	if i := strings.IndexByte(`"\/bfnrt`, w.rest[1]); i >= 0 {
		w.rest = w.rest[2:]
		return rune("\"\\/\b\f\n\r\t"[i])
	}
	r := codeUnit(w.rest)
	w.rest = w.rest[6:]
	if strings.HasPrefix(w.rest, `\u`) {
		if pair := utf16.DecodeRune(r, codeUnit(w.rest)); pair != utf8.RuneError {
			w.rest = w.rest[6:]
			return pair
		}
	}
	return r
}

func codeUnit(escape string) rune {
	unit, _ := strconv.ParseUint(escape[2:6], 16, 16) // json.Valid has seen the four digits
	return rune(unit)
}

// number appends an exact decimal: significant digits and a power of ten.
func (w *jsonWalker) number(out []byte, token string) []byte {
	exponent := 0
	if i := strings.IndexAny(token, "eE"); i >= 0 {
		if len(strings.TrimLeft(token[i+1:], "+-")) > maxExponentDigits {
			w.flaw = LongExponent
			return out
		}
		exponent, _ = strconv.Atoi(token[i+1:]) // a sign and four digits at most
		token = token[:i]
	}
	token, negative := strings.CutPrefix(token, "-")
	whole, fraction, _ := strings.Cut(token, ".")
	digits := strings.TrimLeft(whole+fraction, "0")
	significant := strings.TrimRight(digits, "0")
	if significant == "" {
		return append(out, '0')
	}
	if negative {
		out = append(out, '-')
	}
	exponent += len(digits) - len(significant) - len(fraction)
	return strconv.AppendInt(append(append(out, significant...), 'e'), int64(exponent), 10)
}
