package match

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"slices"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

const (
	maxJSONDepth = 100
	// longObject is the most bytes of an object that are kept as text.
	longObject = 64
)

// canonicalJSON returns a form that is equal exactly when two JSON texts mean the same.
// Decoding with encoding/json would not do: it keeps the last of two equal keys and turns
// every lone surrogate into U+FFFD, so answers that differ would vote together.
func canonicalJSON(text string) (string, Flaw) {
	if !json.Valid([]byte(text)) {
		return "", NotJSON
	}
	// A member has a colon, and takes at least five bytes.
	w := jsonWalker{rest: text, members: make([]member, 0, min(strings.Count(text, ":"), len(text)/5))}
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

	members []member // of the objects that are open
	sorted  []byte   // scratch
}

// member is where a key and its value stand in the output. A protobuf message is under 2 GiB.
type member struct{ start, keyEnd, end uint32 }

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

// object appends the members in the order of their keys. A long object becomes its digest,
// so that the objects around it do not have to move its text again.
func (w *jsonWalker) object(out []byte, depth int) []byte {
	start, outer := len(out), len(w.members)
	for w.flaw == NoFlaw && w.peek() != '}' {
		m := member{start: uint32(len(out))}
		out = w.text(out)
		m.keyEnd = uint32(len(out))
		out = append(w.value(out, depth), ',')
		m.end = uint32(len(out))
		w.members = append(w.members, m)
	}
	members := w.members[outer:]
	w.members = w.members[:outer]
	byKey := func(a, b member) int { return bytes.Compare(out[a.start:a.keyEnd], out[b.start:b.keyEnd]) }
	slices.SortFunc(members, byKey)
	w.sorted = slices.Grow(w.sorted[:0], len(out)-start)
	for i, m := range members {
		if i > 0 && byKey(members[i-1], m) == 0 {
			w.flaw = RepeatedKey
		}
		w.sorted = append(w.sorted, out[m.start:m.end]...)
	}
	if len(w.sorted) > longObject {
		digest := sha256.Sum256(w.sorted)
		return append(append(out[:start], '#'), digest[:]...)
	}
	return append(append(append(out[:start], '{'), w.sorted...), '}')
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

func (w *jsonWalker) number(out []byte, token string) []byte {
	out, ok := appendDecimal(out, token)
	if !ok {
		w.flaw = LongExponent
	}
	return out
}
