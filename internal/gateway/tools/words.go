package tools

import "strings"

// passage is a text in which whole words are looked for.
type passage struct {
	text, folded string
	numbers      map[string]bool // by key; nil until a number is looked for
}

func newPassage(text string) *passage {
	text = strings.ToValidUTF8(text, "\uFFFD") // so that folding keeps its length
	return &passage{text: text, folded: fold(text)}
}

// has reports whether the term stands in the passage as a whole word.
func (p *passage) has(t term) bool {
	if t.isNumber && p.hasNumber(t.key) {
		return true
	}
	// A long value that repeats itself can match almost everywhere. Giving up on it keeps the time linear.
	for from, work := 0, 0; from < len(p.folded) && work <= 16*len(p.folded); work += len(t.folded) {
		at := strings.Index(p.folded[from:], t.folded)
		if at < 0 {
			break
		}
		start := from + at
		end := start + len(t.folded)
		if !p.inWord(start-1) && !p.inWord(end) && strings.HasSuffix(p.text[:end], t.path) {
			return true
		}
		from = p.endOfWord(start) + 1
	}
	return false
}

func (p *passage) hasNumber(key string) bool {
	if p.numbers == nil {
		p.numbers = map[string]bool{}
		for start := 0; start < len(p.text); {
			end := p.endOfWord(start)
			if word := p.text[start:end]; word != "" && word[0] <= '9' && decimal.MatchString(word) {
				p.numbers[numberTerm(word).key] = true
			}
			start = end + 1
		}
	}
	return p.numbers[key]
}

func (p *passage) endOfWord(at int) int {
	for p.inWord(at) {
		at++
	}
	return at
}

// inWord reports whether the byte at an offset continues a word. A dot does so only between two others that do.
func (p *passage) inWord(at int) bool {
	return p.isWordByte(at) || p.isWordByte(at-1) && p.isWordByte(at+1) && p.text[at] == '.'
}

func (p *passage) isWordByte(at int) bool {
	if at < 0 || at >= len(p.folded) {
		return false
	}
	b := p.folded[at]
	return 'a' <= b && b <= 'z' || '0' <= b && b <= '9' || b == '_' || b == '@' || b == '+' || b == '-'
}
