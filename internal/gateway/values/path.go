package values

import (
	"path"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

const (
	pathSymbols = `/\.~*`
	quotes      = "\"'`"
)

func isPathSymbols(text string) bool { return strings.Trim(text, pathSymbols) == "" }

func isSlash(r rune) bool { return r == '/' || r == '\\' }

// isRooted reports whether a text starts as only a path does: with /, ./, ../, ~/, ~name/ or a drive.
func isRooted(text string) bool {
	switch text[0] {
	case '/', '\\', '.':
		return isSlash(first(strings.TrimPrefix(strings.TrimPrefix(text, "."), ".")))
	case '~':
		return isSlash(first(strings.TrimLeftFunc(text[1:], isWord)))
	}
	return hasDrive(text)
}

func hasDrive(text string) bool {
	return len(text) > 2 && text[1] == ':' && isSlash(rune(text[2])) && unicode.IsLetter(rune(text[0]))
}

var (
	copyMark   = regexp.MustCompile(`^\(\d{1,4}\)\.\w`)
	remotePath = regexp.MustCompile(`^:[\w.-]{1,64}/`)
)

// startsFileName reports whether a word, which may be empty, begins one such as *.log, a(1).pdf or git@host:a/b.
func startsFileName(before, word, after string) bool {
	switch first(after) {
	case '*':
		return word == "" && last(before) != '*' && !isWord(last(before)) && strings.HasPrefix(after, "*.") && isWord(first(after[2:]))
	case '(':
		return word != "" && copyMark.MatchString(after)
	case ':':
		return strings.Contains(word, "@") && remotePath.MatchString(after)
	}
	return false
}

// spacedPath fits a relative path such as My Documents/old, or a file's name. Three words in a row are more likely a sentence.
var spacedPath = regexp.MustCompile(`^([\pL\pN_-]+( [\pL\pN_-]+)?/)+[\pL\pN_-]*( [\pL\pN_-]+)?(\.\w+)?$|^[\pL\pN_-]+ [\pL\pN_()-]+\.[a-z]\w{1,3}$`)

func isSpacedPath(text string) bool {
	return strings.Contains(text, " ") && strings.ContainsAny(text, "/.") && spacedPath.MatchString(text)
}

// quotedPath returns the path that a text starts with, if quotes show where it ends. A command in backticks is no
// relative path, and nor is a value in JSON, such as {"task": "Read src/a.go"}.
func quotedPath(before, text string) string {
	const longest = 512
	if quote := last(before); strings.ContainsRune(quotes+"“", quote) {
		end := strings.IndexAny(text[:min(len(text), longest)], string(quote)+"”\n")
		isCode := quote == '`' || strings.HasSuffix(before, `":"`) || strings.HasSuffix(before, `": "`)
		if end > 0 && text[end] != '\n' && !isWord(first(text[end+1:])) && (isRooted(text) || !isCode && isSpacedPath(text[:end])) {
			return text[:end]
		}
	}
	return ""
}

// pathLen measures the path that a text starts with, without the punctuation that follows it in a sentence.
func pathLen(before, text string) int {
	end := len(text)
	for i, r := range text {
		if unicode.IsSpace(r) && !strings.HasSuffix(text[:i], `\`) || r == '\n' || strings.ContainsRune("\"`<>,;|", r) ||
			isWidePunctuation(r) || strings.HasPrefix(text[i:], "](") {
			end = i
			break
		}
	}
	found := trimEnd(text[:end], ".:!?)]}'’")
	if strings.HasSuffix(before, "**") {
		found = strings.TrimSuffix(found, "**") // It is in bold.
	}
	if strings.HasSuffix(found, "/") && strings.HasPrefix(text[len(found):], "..") {
		return len(found) + len("..")
	}
	return max(len(found), 1)
}

// pathKeys returns the key and the alias of a path, or of a row of the symbols that paths are made of.
func pathKeys(before, found, after string) (key, alias string) {
	switch previous := last(before); {
	case isPathSymbols(found):
		// A full stop, a slash or a star is a path only between quotes, or as the last word of a line.
		isQuoted := strings.ContainsRune(quotes, previous) && first(after) == previous
		if isQuoted || previous == ' ' && (after == "" || after[0] == '\n' || after[0] == '\r') {
			alias = pathKey(found)
		}
		return found, alias
	case previous == '$' || isSlash(first(found)) && (strings.ContainsRune("})]%<", previous) || previous == '*' && first(after) != '*'):
		return string(previous) + fold(found), "" // It is the end of something else, as in ${HOME}/notes.
	}
	return pathKey(found), ""
}

func pathKey(found string) string {
	if hasHost(found) && !hasDrive(found) {
		return LinkKey(found)
	}
	switch cleaned := cleanPath(found); {
	case isPathSymbols(cleaned):
		return " " + cleaned // No other key starts with a space.
	case hasHost(cleaned):
		return LinkKey(cleaned)
	case cleaned[0] == '/' || cleaned[0] == '~':
		return norm.NFC.String(cleaned) // /srv/Data and /srv/data can be two folders.
	default:
		return fold(cleaned)
	}
}

func cleanPath(found string) string {
	if hasDrive(found) {
		found = strings.ReplaceAll(found, `\`, "/")
	}
	// What is above a home folder, a variable or a drive cannot be told from its name.
	if root, rest, ok := strings.Cut(found, "/"); ok && strings.ContainsAny(root, "~$%:") {
		return strings.TrimSuffix(root+"/"+path.Clean(strings.TrimLeft(rest, "/")), "/.")
	}
	return path.Clean(found)
}

// isWidePunctuation is true of marks such as ， and 。, which no space need follow.
func isWidePunctuation(r rune) bool {
	return r >= utf8.RuneSelf && unicode.IsPunct(r) && r != '’' && r != '·' && r != '・' && r != '–' && !strings.ContainsRune(hyphens, r)
}

// trimEnd keeps the closing brackets that the text itself has opened, as in https://a.example/Go_(game).
func trimEnd(text, punctuation string) string {
	end := len(strings.TrimRight(text, punctuation))
	for open := strings.Count(text[:end], "(") - strings.Count(text[:end], ")"); open > 0 && strings.HasPrefix(text[end:], ")"); open-- {
		end++
	}
	return text[:end]
}
