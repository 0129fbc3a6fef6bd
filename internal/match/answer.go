package match

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// answer folds the spelling first, so that whatever is equal as text is equal as an answer.
func answer(spelling string) Value {
	text := undress(withoutMarks(canonicalText(spelling)))
	if text == "" {
		return Value{Flaw: Blank}
	}
	if key, ok := quantity(text); ok {
		return Value{Key: key}
	}
	return Value{Key: tighten(text)}
}

// wrapper is a pair of marks that may stand around an answer.
type wrapper struct{ open, close string }

var wrappers = []wrapper{
	{`\boxed{`, "}"}, {`\text{`, "}"}, {`\(`, `\)`}, {"$", "$"},
	{"**", "**"}, {"*", "*"}, {"__", "__"}, {"_", "_"}, {"`", "`"},
	{`"`, `"`}, {"'", "'"}, {"“", "”"}, {"‘", "’"}, {"„", "“"}, {"«", "»"}, {"「", "」"},
}

// undress takes off the wrappers and full stops around the whole of a text. It peels off all that look like a pair,
// and then puts back those whose marks pair with one inside, as in `"a" or "b"`. So it is linear at any depth.
func undress(text string) string {
	text = withoutStop(text)
	core := text
	var layers []uint8 // indexes of wrappers, outermost first
	for {
		i := slices.IndexFunc(wrappers, func(w wrapper) bool { return w.surrounds(core) })
		if i < 0 {
			break
		}
		layers = append(layers, uint8(i))
		core = wrappers[i].peel(core)
	}
	for _, i := range layers[:wholeLayers(layers, core)] {
		text = wrappers[i].peel(text)
	}
	return text
}

// withoutStop leaves a lone full stop, which is then the answer itself.
func withoutStop(text string) string {
	if rest, ok := strings.CutSuffix(text, "."); ok && rest != "" {
		return strings.TrimSpace(rest)
	}
	return text
}

// surrounds is false of a pair with nothing inside, such as ** or "", which may be the answer itself.
// An empty \boxed{} is no answer.
func (w wrapper) surrounds(text string) bool {
	inside, opens := strings.CutPrefix(text, w.open)
	if !opens {
		return false
	}
	inside, closes := strings.CutSuffix(inside, w.close)
	return closes && (w.close == "}" || strings.TrimSpace(inside) != "")
}

func (w wrapper) peel(text string) string {
	return withoutStop(strings.TrimSpace(text[len(w.open) : len(text)-len(w.close)]))
}

// wholeLayers returns how many of the outer layers are real pairs, which the core does not close early.
func wholeLayers(layers []uint8, core string) int {
	whole := len(layers)
	closed, balanced := closedBraces(core)
	for at, i := range slices.Backward(layers) {
		if wrappers[i].close == "}" && (closed > 0 || !balanced) {
			whole, closed = at, closed-1
		}
	}
	for i, w := range wrappers {
		if at := slices.Index(layers[:whole], uint8(i)); at >= 0 && w.close != "}" && w.closesIn(core) {
			whole = at
		}
	}
	return whole
}

// closedBraces returns how many braces from outside the text are closed in it, and whether it opens as many again.
func closedBraces(text string) (closed int, balanced bool) {
	depth := 0
	for i := 0; i < len(text); i++ {
		switch text[i] {
		case '\\':
			i++
		case '{':
			depth++
		case '}':
			depth--
			closed = max(closed, -depth)
		}
	}
	return closed, depth == 0
}

// closesIn reports whether the text holds the closing mark, other than escaped or as in it's, snake_case and 2 * 3.
func (w wrapper) closesIn(text string) bool {
	alsoInWords := strings.ContainsAny(w.close, "*_'’")
	for {
		head, tail, found := strings.Cut(text, w.close)
		if !found {
			return false
		}
		before, _ := utf8.DecodeLastRuneInString(head)
		after, _ := utf8.DecodeRuneInString(tail)
		inner := inWord(before) && inWord(after) || before == ' ' && after == ' '
		if before != '\\' && (!alsoInWords || !inner) {
			return true
		}
		text = tail
	}
}

func inWord(r rune) bool { return unicode.In(r, unicode.L, unicode.M, unicode.N) }
