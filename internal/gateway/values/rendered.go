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
	// Some renderers look for bare links only after they have undone the escapes.
	if strings.ContainsAny(text, `&\`) {
		if shown := decodeEntities(markdownEscape.ReplaceAllString(text, "$1")); shown != text {
			text += "\n" + shown
		}
	}
	return func(yield func(Value) bool) {
		work := 64 * len(text)
		for at := 0; at < len(text); at++ {
			link, read := linkAt(text[:at], text[at:])
			if work -= read; work < 0 {
				// Only a text made to be slow has so many links within each other. Nothing will vouch for the rest of it.
				yield(Value{text[at:], []string{strconv.Quote(text[at:])}})
				return
			}
			if link != "" && !yield(linkValue(link)) {
				return
			}
			if link != "" && isAlphanumeric(rune(text[at])) {
				// What follows a quote or a bracket in a bare link may be a link of its own to some renderer.
				at += strings.IndexAny(link+"(", "('[") - 1
			}
		}
	}
}

// linkAt returns the link that the first character of a text starts or announces, and how much it has read to find it.
func linkAt(before, text string) (link string, read int) {
	switch text[0] {
	case 'h', 'H', 'f', 'F', 'w', 'W':
		link = bareLink(before, text)
	case '(':
		if isCSS := strings.EqualFold(before[max(0, len(before)-3):], "url"); isCSS || last(before) == ']' {
			return destination(text[1:], true, isCSS)
		}
	case ':':
		if last(before) == ']' {
			return destination(text[1:], false, false)
		}
	case '=':
		name := strings.TrimRight(before, htmlSpace)
		if slices.Contains(linkAttributes, strings.ToLower(name[len(strings.TrimRightFunc(name, isAlphanumeric)):])) {
			return attribute(text[1:])
		}
	case '<':
		link = strings.TrimSuffix(autolink.FindString(text[1:]), ">")
	case '/': // at the start of an argument, or in a list of images, a style sheet or a script
		if before = strings.TrimRight(before, htmlSpace); (before == "" || strings.ContainsRune(`"',`, last(before))) && bareHost.MatchString(text) {
			link = text[:linkLen(text)]
		}
	}
	return link, len(link)
}

const htmlSpace = " \t\n\f\r"

var (
	linkAttributes = strings.Fields("src href srcset imagesrcset poster action formaction background data ping cite url codebase")

	autolink = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9+.-]{1,31}:(//|[^\s<>@]*@)[^\s<>]+>`)
	// remote fits a link that leaves the page's own host. A browser takes a backslash for a slash.
	remote   = regexp.MustCompile(`^([/\\]{2}|[A-Za-z][A-Za-z0-9+.-]+:).`)
	attached = regexp.MustCompile(`^(?i:data:image/|cid:)`)
	bareHost = regexp.MustCompile(`^//[\pL\pN.-]+\.[\pL\pN]+([/:?#"'\s]|$)`)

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
	link := text[:linkLen(text)]
	if len(link) <= len("www.") || strings.HasSuffix(link, "://") || !isWWW && !strings.Contains(link, "://") {
		return ""
	}
	return decodeEntities(link)
}

// destination reads the link in Markdown's [text](link) or [name]: link, or in a style's url(link).
func destination(text string, inBrackets, isCSS bool) (link string, read int) {
	text = strings.TrimLeft(text, htmlSpace+">") // A quoted block may go on on the next line.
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
			if r <= ' ' && !isCSS || inBrackets && depth < 0 {
				end = i
				break
			}
		}
		text = text[:end]
	}
	if read = len(text); isCSS {
		text = cssEscape.ReplaceAllStringFunc(strings.Trim(decodeEntities(text), `"'`), func(escape string) string {
			code, _ := strconv.ParseInt(strings.TrimSpace(escape[1:]), 16, 32) // It has at most six digits.
			return string(rune(code))
		})
	}
	if strings.Contains(text, `\`) {
		text = markdownEscape.ReplaceAllString(text, "$1")
	}
	return ifRemote(text), read
}

// attribute reads the link in the value of an HTML attribute.
func attribute(text string) (link string, read int) {
	if text = strings.TrimLeft(text, htmlSpace); strings.HasPrefix(text, `"`) || strings.HasPrefix(text, "'") {
		text, _, _ = strings.Cut(text[1:], text[:1])
	} else if end := strings.IndexAny(text, htmlSpace+">"); end >= 0 {
		text = text[:end]
	}
	return ifRemote(text), len(text)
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
