package values

import (
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"
)

var (
	account = regexp.MustCompile(`^(\+?\d{7,}|[a-z]{2}\d\d[a-z\d]{8,30})$`)
	date    = regexp.MustCompile(`^\d{4}-\d\d-\d\d$`)
)

// accountKey is an account or phone number without its spaces, dashes and brackets. It is empty for any other text.
func accountKey(text string) string {
	if len(text) < 7 || text[0] == '-' {
		return ""
	}
	text = plainDigits(text)
	if key := fold(without(text, " -()\t\r\n")); account.MatchString(key) && !date.MatchString(text) {
		return key
	}
	return ""
}

// isAccount is for text that nobody has called a target, so it leaves out short numbers, and digests of 32 digits.
func isAccount(key string) bool {
	return len(key) >= 8 && len(key) != 32 && len(key)-len(without(key, digits)) >= 8 && account.MatchString(key)
}

var (
	// These fit what follows the first word of a value that is written in groups.
	nextOfIBAN  = regexp.MustCompile(`^(\p{Zs}[A-Za-z]{4}){0,4}\p{Zs}[A-Za-z]*\d[A-Za-z\d]*|^[\s\p{Zs}]{1,8}\d{4}\b`)
	nextOfPhone = regexp.MustCompile(`^(\p{Zs}?\(\p{Nd}+\)[\p{Zs}-]?|\)[\p{Zs}-]?|\p{Zs}(-\p{Zs})?)\p{Nd}+([-\x{2010}\x{2011}]\p{Nd}+)*`)
	thousands   = regexp.MustCompile(`^(\p{Zs}\p{Nd}{3})+(\P{Nd}|$)`)
	scale       = regexp.MustCompile(`^(?i:\p{Zs}(hundred|thousand|[mb]ill?i[oa]\pL*|mill[oó]n\pL*|bn|mio|mrd|lakh|crore)s?\b|[百千万萬億亿만억][\p{Nd}百千万萬億亿만억]*)`)

	ibanStart = regexp.MustCompile(`^[A-Za-z]{2}\d\d$`)
	// printedIBAN has groups of four. A shorter one is its last, so what follows is an amount or the like.
	printedIBAN = regexp.MustCompile(`^\w{4}(\p{Zs}\w{4}){3,7}\p{Zs}\w{1,3}\b`)
)

// groupsLen measures a number or account that is written in groups, given the length of its first word.
// Otherwise "12 500" would vouch for 500, and an account for its first groups.
func groupsLen(text string, word int) int {
	if !unicode.IsDigit(last(text[:word])) || word == len(text) || text[word] < utf8.RuneSelf && !strings.Contains(" ()\r\n", text[word:word+1]) {
		return word
	}
	opening := strings.TrimLeft(plainDigits(text[:word]), "+-")
	if word == 4 && ibanStart.MatchString(opening) {
		if printed := printedIBAN.FindString(text); printed != "" {
			text = text[:len(printed)-1+wordLen("", text[len(printed)-1:])]
		}
		return accountLen(text, word, nextOfIBAN)
	}
	end := word
	if strings.Trim(opening, digits+"-") == "" && !date.MatchString(opening) {
		end = accountLen(text, word, nextOfPhone)
	}
	if found := thousands.FindStringSubmatchIndex(text[word:]); found != nil && len(opening) <= 3 {
		lastGroup := len(strings.TrimRightFunc(text[:word+found[3]], unicode.IsDigit))
		end = max(end, lastGroup+wordLen("", text[lastGroup:]))
	}
	return end + len(scale.FindString(text[end:]))
}

func accountLen(text string, word int, next *regexp.Regexp) int {
	end := word
	for {
		group := next.FindString(text[end:])
		// A number that is long enough by itself is more often followed by an amount than by a short last group.
		isAmount := end == word && word > 7 && len(group) <= len(" 999") && !strings.Contains(text[:word], "+")
		if group == "" || isAmount || wordLen("", text[end+len(group)-len(string(last(group))):]) > len(string(last(group))) {
			break
		}
		end += len(group)
	}
	if end-word <= lookahead && accountKey(text[:end]) == "" {
		return word
	}
	return end
}
