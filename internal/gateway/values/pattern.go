package values

import (
	"errors"
	"net/url"
	"path"
	"strings"
	"unicode"

	"github.com/bmatcuk/doublestar/v4"
)

// Pattern is a set of values, such as *@corp.example, https://*.corp.example/** or /srv/notes/**.
type Pattern string

// Check says why a text is no pattern.
func (p Pattern) Check() error {
	if !doublestar.ValidatePattern(p.slashed()) {
		return errors.New("a [ or { in it is not closed")
	}
	return nil
}

// IsLink reports whether the pattern can only be meant for links.
func (p Pattern) IsLink() bool { return IsLink(string(p)) }

func (p Pattern) slashed() string {
	if hasDrive(string(p)) {
		return strings.ReplaceAll(string(p), `\`, "/")
	}
	return string(p)
}

// Matches reports whether a value is in the set, once it has been parsed and cleaned.
func (p Pattern) Matches(v Value) bool {
	pattern, text := p.slashed(), strings.TrimSpace(v.Spelling)
	isLink := IsLink(text) || strings.HasPrefix(text, "//")
	switch {
	case text == "" || strings.ContainsFunc(text, unicode.IsControl):
		return false
	case p.IsLink() || hasHost(strings.TrimPrefix(pattern, "*.")) && (isLink || strings.Contains(pattern, "/")):
		return matchesLink(pattern, text)
	case isLink || strings.Contains(text, "://"):
		// Another scheme, such as s3://, must be spelled out, and what follows it is a link like any other.
		scheme, _, _ := strings.Cut(text, "://")
		rest, ok := strings.CutPrefix(pattern, scheme+"://")
		return ok && matchesLink(rest, text[len(scheme)+len(":"):])
	case strings.Contains(pattern, "/") || pattern == "**":
		return matchesPath(pattern, text)
	}
	// A star must not stand for a second address or another host, as in eve@x.example,ada@corp.example.
	for _, mark := range `@%!?#:,;<>\` {
		if strings.Count(text, string(mark)) > strings.Count(pattern, string(mark)) {
			return false
		}
	}
	return text != ".." && text != "~" && doublestar.MatchUnvalidated(fold(pattern), fold(text))
}

func matchesPath(pattern, text string) bool {
	cleaned := cleanPath(text)
	// Stars stand for what is below the working folder, and not for a way out of it.
	isOutside := isRooted(cleaned+"/") && cleaned != "." || strings.ContainsAny(cleaned[:1], "$%")
	if isOutside && strings.ContainsAny(pattern[:1], "*?[{") || strings.Contains(cleaned, `\`) ||
		strings.Count("/"+cleaned+"/", "/..") > strings.Count("/"+pattern, "/..") {
		return false
	}
	return doublestar.MatchUnvalidated(cleanPath(pattern), cleaned)
}

func matchesLink(pattern, text string) bool {
	link, err := url.Parse("https://" + strings.TrimPrefix(withoutScheme(text), "//"))
	if err != nil || link.User != nil || strings.Contains(link.Path, `\`) {
		return false
	}
	host, rest := cutHost(withoutScheme(pattern))
	place := strings.TrimSuffix(path.Clean("/"+link.Path), "/")
	if link.RawQuery != "" {
		place += "/?" + strings.ReplaceAll(link.RawQuery, "/", "%2F")
	}
	rest = strings.Replace(strings.Replace(rest, "/?", "?", 1), "?", `/\?`, 1)
	return doublestar.MatchUnvalidated(fold(host), fold(link.Host)) && doublestar.MatchUnvalidated("."+strings.TrimSuffix(rest, "/"), "."+place)
}
