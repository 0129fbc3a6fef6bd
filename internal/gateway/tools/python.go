package tools

import (
	"regexp"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

const pythonString = `'(?:[^'\\\n]|\\.)*'|"(?:[^"\\\n]|\\.)*"`

// pythonToken fits a string, a call such as Decimal('4.5'), a member of an enum, or a word or number and any colon.
var pythonToken = regexp.MustCompile(`^(?:(?:` + pythonString + `)|[A-Za-z_][\w.]*\((?:` + pythonString + `|[^'"()]|\([^'"()]*\))*\)|` +
	`<[\w.]+: (?:` + pythonString + `|\d+)>|[\w.+-]+:?)`)

var pythonWords = map[string]string{"True": "true", "False": "false", "None": "null", "nan": "null", "inf": "null", "-inf": "null"}

// fromPython rewrites a dictionary or list, as Python prints it, in JSON. What it makes of any other text is not valid.
func fromPython(text string) (out jsontext.Value) {
	for text != "" {
		token := text[:1]
		if !strings.Contains("{}[]():, \n", token) {
			if token = pythonToken.FindString(text); token == "" {
				return nil
			}
		}
		text = text[len(token):]
		_, argument, isCall := strings.Cut(strings.TrimSuffix(token, ")"), "(")
		switch {
		case token[0] == '\'' || token[0] == '"':
			out = appendPythonString(out, token)
		case token == "(":
			out = append(out, '[')
		case token == ")":
			out = append(out, ']')
		case token == "," && strings.HasPrefix(text, ")"): // a tuple of one
		case isCall && strings.HasPrefix(argument, "'") && pythonToken.FindString(argument) == argument:
			out = appendPythonString(out, argument)
		case isCall || token[0] == '<':
			out = append(out, "null"...)
		case len(token) > 1 && strings.HasSuffix(token, ":"): // a key that is no string
			out = append(strconv.AppendQuote(out, strings.TrimSuffix(token, ":")), ':')
		case pythonWords[token] != "":
			out = append(out, pythonWords[token]...)
		default:
			out = append(out, token...)
		}
	}
	return out
}

func appendPythonString(out []byte, literal string) []byte {
	var text []rune
	for rest := literal[1 : len(literal)-1]; rest != ""; {
		r, _, after, err := strconv.UnquoteChar(rest, literal[0])
		if err != nil { // An escape that Go lacks, such as half of a surrogate pair, makes the string unlike any target.
			r, after = '\ufffd', rest[2:]
		}
		text, rest = append(text, r), after
	}
	out, _ = jsontext.AppendQuote(out, string(text)) // Runes are valid UTF-8.
	return out
}
