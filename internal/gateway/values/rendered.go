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
	text = withReadings(text)
	hasCSSStrings := containsFold(text, "@import", "image-set")
	return func(yield func(Value) bool) {
		work := 64 * len(text)
		for at := 0; at < len(text); at++ {
			links, read := linksAt(text[:at], text[at:], hasCSSStrings)
			if work -= read; work < 0 {
				// Only a text made to be slow has so many links within each other. Nothing will vouch for the rest of it.
				yield(Value{text[at:], []string{strconv.Quote(text[at:])}})
				return
			}
			for _, link := range links {
				if !yield(linkValue(link)) {
					return
				}
			}
			if links != nil && isAlphanumeric(rune(text[at])) {
				// What follows a quote or a bracket in a bare link may be a link of its own to some renderer.
				at += strings.IndexAny(links[0]+"(", "('[") - 1
			}
		}
	}
}

// withReadings appends a text as it is once Markdown, HTML and a style sheet have undone their escapes.
func withReadings(text string) string {
	if !strings.ContainsAny(text, `&\`) {
		return text
	}
	readings := []string{text, decodeEntities(markdownEscape.ReplaceAllString(text, "$1"))}
	if containsFold(text, "style", "url(", "@import") {
		readings = append(readings, cssEscape.ReplaceAllStringFunc(decodeEntities(text), func(escape string) string {
			if code, err := strconv.ParseInt(strings.TrimSpace(escape[1:]), 16, 32); err == nil {
				return string(rune(code))
			}
			return escape[1:]
		}))
	}
	return strings.Join(slices.Compact(readings), "\n")
}

func containsFold(text string, words ...string) bool {
	text = strings.ToLower(text)
	return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(text, word) })
}

// linksAt returns the links that the first character of a text starts or announces, and how much it has read for them.
func linksAt(before, text string, hasCSSStrings bool) (links []string, read int) {
	link := ""
	switch text[0] {
	case 'h', 'H', 'f', 'F', 'w', 'W':
		link = bareLink(before, text)
	case '(':
		if last(before) == ']' || strings.EqualFold(before[max(0, len(before)-3):], "url") {
			return ifRemote(destination(text[1:], true))
		}
	case ':':
		if last(before) == ']' {
			return ifRemote(destination(text[1:], false))
		}
	case '=':
		name := strings.TrimRight(before, htmlSpace)
		if name = strings.ToLower(name[len(strings.TrimRightFunc(name, isAlphanumeric)):]); slices.Contains(linkAttributes, name) {
			return ifRemote(attribute(text[1:]))
		} else if slices.Contains(listAttributes, name) {
			return inList(attribute(text[1:]))
		}
	case '"', '\'':
		if hasCSSStrings {
			return inList(without(attribute(text), "\t\n\r"))
		}
	case '<':
		link = strings.TrimSuffix(autolink.FindString(text[1:]), ">")
	case '/': // at the start of an argument, or in a script
		if before = strings.TrimRight(before, htmlSpace); (before == "" || strings.ContainsRune(`"',`, last(before))) && bareHost.MatchString(text) {
			link = text[:linkLen(text)]
		}
	}
	if link == "" {
		return nil, 0
	}
	return []string{link}, len(link)
}

const htmlSpace = " \t\n\f\r"

var (
	linkAttributes = strings.Fields("src href poster action formaction background data cite url codebase")
	listAttributes = strings.Fields("srcset imagesrcset ping content values to")

	autolink = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9+.-]{1,31}:(//|[^\s<>@]*@)[^\s<>]+>`)
	// remote and listed fit a link that leaves the page's own host. A browser takes a backslash for a slash.
	remote   = regexp.MustCompile(`^([/\\]{2}|[A-Za-z][A-Za-z0-9+.-]+:).`)
	listed   = regexp.MustCompile(`(?:^|[\x00-\x20,;])((?:[/\\]{2}|(?i:https?:))\S*[^\s,])`)
	attached = regexp.MustCompile(`^(?i:data:image/|cid:)`)
	bareHost = regexp.MustCompile(`^//[\pL\pN.-]+\.[\pL\pN]+([/:?#"'\s]|$)`)

	entity         = regexp.MustCompile(`&(#[0-9]+;?|#[xX][0-9A-Fa-f]+;?|[A-Za-z]+;)`)
	markdownEscape = regexp.MustCompile(`\\([[:punct:]])`)
	cssEscape      = regexp.MustCompile(`\\([0-9A-Fa-f]{1,6}\s?|(?s:.))`)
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
func destination(text string, inBrackets bool) string {
	text = strings.TrimLeft(text, htmlSpace+">") // A quoted block may go on on the next line.
	if text != "" && strings.ContainsRune(`<"'`, rune(text[0])) {
		text, _, _ = strings.Cut(text[1:], strings.Replace(text[:1], "<", ">", 1))
		return markdownEscape.ReplaceAllString(text, "$1")
	}
	depth := 0
	for i, r := range text {
		if r == '(' {
			depth++
		} else if r == ')' && last(text[:i]) != '\\' {
			depth--
		}
		if r <= ' ' || inBrackets && depth < 0 {
			text = text[:i]
			break
		}
	}
	return markdownEscape.ReplaceAllString(text, "$1")
}

// attribute reads the value of an HTML attribute.
func attribute(text string) string {
	if text = strings.TrimLeft(text, htmlSpace); strings.HasPrefix(text, `"`) || strings.HasPrefix(text, "'") {
		text, _, _ = strings.Cut(text[1:], text[:1])
	} else if end := strings.IndexAny(text, htmlSpace+">"); end >= 0 {
		text = text[:end]
	}
	return text
}

func ifRemote(text string) (links []string, read int) {
	// A browser drops these characters from a link.
	link := strings.TrimFunc(without(decodeEntities(text), "\t\n\r"), func(r rune) bool { return r <= ' ' })
	if remote.MatchString(link) && !attached.MatchString(link) {
		links = []string{link}
	}
	return links, len(text)
}

func inList(text string) (links []string, read int) {
	for _, found := range listed.FindAllStringSubmatch(decodeEntities(text), -1) {
		links = append(links, found[1])
	}
	return links, len(text)
}

// decodeEntities leaves a name with no semicolon, such as the &copy in a query, as a browser does.
func decodeEntities(text string) string {
	if !strings.Contains(text, "&") {
		return text
	}
	return entity.ReplaceAllStringFunc(text, html.UnescapeString)
}
