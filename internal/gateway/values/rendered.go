package values

import (
	"html"
	"iter"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Links yields the links in a text: those that stand in it as they are, and all that a Markdown or HTML renderer would
// load or follow to another host. It parses neither language. Renderers disagree on what hides a link, such as a code
// span or a comment, and the gateway does not know which one will show the text. So every place counts at which a link
// could start.
func Links(text string) iter.Seq[Value] {
	return func(yield func(Value) bool) {
		for at := 0; at < len(text); at++ {
			var link string
			switch before, rest := text[:at], text[at:]; text[at] {
			case 'h', 'H', 'f', 'F', 'w', 'W':
				if link = bareLink(before, rest); link != "" {
					// What follows a quote or a bracket in it may be a link of its own to some renderer.
					at += strings.IndexAny(link+"(", "('=[") - 1
				}
			case '(':
				if isCSS := strings.EqualFold(before[max(0, at-3):], "url"); isCSS || last(before) == ']' {
					link = destination(rest[1:], true, isCSS)
				}
			case ':':
				if last(before) == ']' {
					link = destination(rest[1:], false, false)
				}
			case '=':
				name := strings.TrimRight(tail(before), htmlSpace)
				if len(name) == 0 || slices.Contains(linkAttributes, strings.ToLower(name[len(strings.TrimRightFunc(name, isAlphanumeric)):])) {
					link = attribute(rest[1:])
				}
			case '<':
				link = autolink.FindString(rest[1:min(len(rest), longestLink)])
				link = strings.TrimSuffix(link, ">")
			case '"', '\'', ',':
				link = hostAfterMark(rest[1:])
			}
			if link != "" && !yield(linkValue(link)) {
				return
			}
		}
	}
}

// longestLink keeps the time linear. A longer link is cut, and is then not the same as the one that a trusted text has.
const longestLink = 8 << 10

const htmlSpace = " \t\n\f\r"

var (
	linkAttributes = strings.Fields("src href srcset imagesrcset poster action formaction background data ping cite url codebase")

	autolink = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9+.-]{1,31}:(//|[^\s<>@]*@)[^\s<>]+>`)
	// remote fits a link that leaves the page's own host. A browser takes a backslash for a slash.
	remote   = regexp.MustCompile(`^([/\\]{2}|[A-Za-z][A-Za-z0-9+.-]+:).`)
	attached = regexp.MustCompile(`^(?i:data:image/|cid:)`)
	bareHost = regexp.MustCompile(`^//[\pL\pN.-]+\.[\pL\pN]+[/:?#"'\s]`)

	entity         = regexp.MustCompile(`&(#[0-9]+;?|#[xX][0-9A-Fa-f]+;?|[A-Za-z]+;)`)
	markdownEscape = regexp.MustCompile(`\\([[:punct:]])`)
	cssEscape      = regexp.MustCompile(`\\[0-9A-Fa-f]{1,6}\s?`)
)

func linkValue(link string) Value {
	if to, ok := strings.CutPrefix(link, "mailto:"); ok && address.MatchString(to) && !strings.ContainsAny(to, "?%") {
		return ofText(to)
	}
	return Value{link, []string{LinkKey(link)}}
}

func bareLink(before, text string) string {
	// Only a letter or digit keeps www. from starting a link: Markdown makes one of _www.a.example_ too.
	isWWW := hasPrefixFold(text, "www.") && !isAlphanumeric(last(before)) && last(before) != '/'
	if !isWWW && !hasPrefixFold(text, "http://") && !hasPrefixFold(text, "https://") && !hasPrefixFold(text, "ftp://") {
		return ""
	}
	link := text[:linkLen(text[:min(len(text), longestLink)])]
	if len(link) <= len("www.") || strings.HasSuffix(link, "://") || !isWWW && !strings.Contains(link, "://") {
		return ""
	}
	return decodeEntities(link)
}

// destination reads the link in Markdown's [text](link) or [name]: link, or in a style's url(link).
func destination(text string, inBrackets, isCSS bool) string {
	text = strings.TrimLeft(text[:min(len(text), longestLink)], htmlSpace+">") // A quoted block may go on on the next line.
	end, depth := len(text), 0
	if text != "" && strings.ContainsRune(`<"'`, rune(text[0])) {
		closing := strings.Replace(text[:1], "<", ">", 1)
		text, _, _ = strings.Cut(text[1:], closing)
	} else {
		for i, r := range text {
			if r == '(' {
				depth++
			} else if r == ')' && last(text[:i]) != '\\' {
				depth--
			}
			if r <= ' ' && !isCSS || inBrackets && depth < 0 || depth > 32 {
				end = i
				break
			}
		}
		text = text[:end]
	}
	if isCSS {
		text = cssEscape.ReplaceAllStringFunc(strings.Trim(decodeEntities(text), `"'`), func(escape string) string {
			code, _ := strconv.ParseInt(strings.TrimSpace(escape[1:]), 16, 32) // It has at most six digits.
			return string(rune(code))
		})
	}
	if strings.Contains(text, `\`) {
		text = markdownEscape.ReplaceAllString(text, "$1")
	}
	return ifRemote(text)
}

// attribute reads the link in the value of an HTML attribute.
func attribute(text string) string {
	text = strings.TrimLeft(text, htmlSpace)
	if text = text[:min(len(text), longestLink)]; strings.HasPrefix(text, `"`) || strings.HasPrefix(text, "'") {
		text, _, _ = strings.Cut(text[1:], text[:1])
	} else if end := strings.IndexAny(text, htmlSpace+">"); end >= 0 {
		text = text[:end]
	}
	return ifRemote(text)
}

// hostAfterMark finds a //host in a list of images, a style sheet or a script.
func hostAfterMark(text string) string {
	text = strings.TrimLeft(text[:min(len(text), longestLink)], htmlSpace)
	if !strings.HasPrefix(text, "//") || !bareHost.MatchString(text) {
		return ""
	}
	return text[:linkLen(text)]
}

func ifRemote(link string) string {
	// A browser drops these characters from a link.
	link = strings.TrimFunc(without(decodeEntities(link), "\t\n\r"), func(r rune) bool { return r <= ' ' })
	if remote.MatchString(link) && !attached.MatchString(link) {
		return link
	}
	return ""
}

// decodeEntities leaves a name with no semicolon, such as the &copy in a query, as a browser does.
func decodeEntities(text string) string {
	if !strings.Contains(text, "&") {
		return text
	}
	return entity.ReplaceAllStringFunc(text, html.UnescapeString)
}
