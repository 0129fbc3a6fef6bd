package match

import (
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"
)

// The patterns are for folded text, in which \Big is \big.
var (
	// wideSpace is as wide as the space between words, and is read as one.
	wideSpace = regexp.MustCompile(`^\\(?: |q?quad|enspace)$`)
	// thinSpace and sizing are read as nothing. A size counts only before a bracket, and \left. is no bracket at all.
	thinSpace = regexp.MustCompile(`^\\(?:[,:;>!]|(?:neg)?thinspace|(?:display|text|script)style)$`)
	sizing    = regexp.MustCompile(`^\\(?:left|right|middle|bigg?[lrm]?)$`)
	bracket   = regexp.MustCompile(`^ ?(?:[.()\[\]<>|/]|\\[{}|lrv])`)

	digitGroup = regexp.MustCompile(`^\d{3}(?:\D|$)`)
	tightComma = regexp.MustCompile(`\d,\d`)
)

// withoutMarks takes out LaTeX's spacing and sizing marks. It leaves a space where the text would read otherwise without.
func withoutMarks(text string) string {
	text = strings.ReplaceAll(text, "{,}", ",")
	if !strings.Contains(text, `\`) {
		return text
	}
	out := make([]byte, 0, len(text))
	last := "" // the last token that was kept
	for text != "" {
		token := firstToken(text)
		text = text[len(token):]
		switch {
		case token[0] != '\\' && token != "~":
		case token == `\dfrac` || token == `\tfrac`:
			token = `\frac`
		case wideSpace.MatchString(token), token == "~" && endsInDigit(last) && strings.HasPrefix(text, `\`):
			token = " "
		case token == `\,` && endsInDigit(last) && digitGroup.MatchString(text):
			continue
		case sizing.MatchString(token) && bracket.MatchString(text):
			text = strings.TrimPrefix(strings.TrimPrefix(text, " "), ".")
			fallthrough
		case thinSpace.MatchString(token):
			// 52,\!400 is one number, and 52,\,400 is two.
			if inList := last == "," && token != `\!`; !inList && !wouldFuse(last, text) {
				continue
			}
			token = " "
		}
		out, last = append(out, token...), token
	}
	return collapseSpace(string(out))
}

// firstToken returns a command, an escaped character or one byte.
func firstToken(text string) string {
	if text[0] != '\\' || len(text) == 1 {
		return text[:1]
	}
	return text[:max(2, len(text)-len(strings.TrimLeft(text[1:], "abcdefghijklmnopqrstuvwxyz")))]
}

// wouldFuse reports whether a token and the text after it would make another number or command, as 2 and e+1 would.
func wouldFuse(token, text string) bool {
	next, _ := utf8.DecodeRuneInString(text)
	return endsInDigit(token) && strings.ContainsRune("0123456789.e", next) || isCommand(token) && unicode.IsLetter(next)
}

func endsInDigit(text string) bool { return text != "" && isDigit(text[len(text)-1]) }

func isDigit(b byte) bool { return b >= '0' && b <= '9' }

// isCommand reports whether a word ends in a command, such as \sin.
func isCommand(word string) bool {
	stem := strings.TrimRight(word, "abcdefghijklmnopqrstuvwxyz")
	return len(stem) < len(word) && strings.HasSuffix(stem, `\`)
}

const (
	signs     = "+-−±"
	operators = signs + "=<>*/^:|&×÷·≤≥≠≈"
	brackets  = "()[]{}"
)

// tighten drops the spaces around operators, brackets, commas and commands, but for those that may carry meaning.
func tighten(text string) string {
	if !strings.Contains(text, " ") {
		return text
	}
	// Beside a comma that has a space, one that has none is within a number.
	commasInNumbers := tightComma.MatchString(text)
	manyCommas, onlyNumbers := strings.Count(text, ",") > 1, !strings.ContainsFunc(text, unicode.IsLetter)
	out := make([]byte, 0, len(text))
	before, depth := "", 0
	for word := range strings.SplitSeq(text, " ") {
		left, _ := utf8.DecodeLastRuneInString(before)
		right, size := utf8.DecodeRuneInString(word)
		var keep bool
		switch {
		case before == "" || word == "":
		case left == ',' && isDigit(word[0]) && endsInDigit(before[:len(before)-1]): // 1, 200 is not 1,200, nor is 1, 5 the decimal 1,5
			keep = commasInNumbers || depth <= 0 && (!manyCommas || digitGroup.MatchString(word))
		case strings.ContainsRune(signs, right) && len(word) > size && endsInDigit(before): // [1 -2] has two numbers
			keep = onlyNumbers
		case string(out) == "-" || string(out) == "+" || string(out) == "*": // it may be a list's bullet
			keep = right != '\\'
		case strings.ContainsRune(operators+"!", left) && strings.ContainsRune(operators, right): // n! = 1 is not n != 1
			keep = !strings.ContainsRune(signs, right) || strings.ContainsRune(signs, left)
		case isCommand(before):
			keep = unicode.IsLetter(right)
		default:
			keep = left == '\\' || !strings.ContainsRune(operators+brackets+",;", left) && !strings.ContainsRune(operators+brackets+`,;\`, right)
		}
		if keep {
			out = append(out, ' ')
		}
		out, before = append(out, word...), word
		for _, r := range word {
			switch r {
			case '(', '[', '{':
				depth++
			case ')', ']', '}':
				depth--
			}
		}
	}
	return string(out)
}
