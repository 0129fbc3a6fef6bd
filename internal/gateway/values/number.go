package values

import (
	"math/big"
	"regexp"
	"strings"
	"unicode"

	"golang.org/x/text/currency"
)

var (
	// decimal leaves out leading zeros and exponents, which in text more often belong to an id.
	decimal = regexp.MustCompile(`^-?(0|[1-9]\d*)(\.\d+)?$`)
	// twoWays fits 1.200, which is 1200 in Berlin and 1.2 in London.
	twoWays = regexp.MustCompile(`^-?[1-9]\d{0,2}[.,]\d{3}$`)
	// written has the whole part of a number, with any marks between its thousands, and the fraction.
	written = regexp.MustCompile(`^(-?(?:0?|[1-9]\d*|[1-9]\d{0,2}(?:[ ']\d{3})+))(?:[.,](\d+))?$|` +
		`^(-?[1-9]\d{0,2}(?:,\d{2,3})*,\d{3})(?:\.(\d+))?$|^(-?[1-9]\d{0,2}(?:\.\d{3})+)(?:,(\d+))?$`)
	exponent = regexp.MustCompile(`[eE][-+]?\d{1,3}$`)
)

// jsonNumberKey is the number with no exponent and no zeros at the end of its fraction.
func jsonNumberKey(number string) string {
	if strings.ContainsAny(number, "eE") {
		if len(number) > lookahead || !exponent.MatchString(number) {
			return number
		}
		exact, _ := new(big.Rat).SetString(number) // It is JSON.
		digits, _ := exact.FloatPrec()
		return exact.FloatString(digits)
	}
	if strings.Contains(number, ".") {
		return strings.TrimSuffix(strings.TrimRight(number, "0"), ".")
	}
	return number
}

// numberKeys reads a number as people write it. The key is empty if the word is none.
func numberKeys(before, word string) (key, alias string) {
	text := plainDigits(word)
	switch rest := strings.Trim(text, digits); {
	case rest == "":
		return text, ""
	case strings.Trim(rest, digits+"-.,' ") != "":
		return "", ""
	case twoWays.MatchString(text):
		// It is only the same as its own spelling, unless the currency is one whose users write commas between thousands.
		if strings.Contains(text, ",") && strings.ContainsRune("$£¥₹￥", last(before)) {
			return strings.Replace(text, ",", "", 1), "?" + text
		}
		return "?" + text, ""
	}
	parts := written.FindStringSubmatch(text)
	if parts == nil {
		return "", ""
	}
	whole := without(parts[1]+parts[3]+parts[5], ".,' ")
	if whole == "" || whole == "-" {
		whole += "0"
	}
	return jsonNumberKey(whole + "." + parts[2] + parts[4] + parts[6]), ""
}

// amountKey reads the number in a word such as "42.50EUR".
func amountKey(before, word string) (key string) {
	if cut := len(word) - 3; cut > 0 && isCurrency(word[cut:]) {
		key, _ = numberKeys(before, word[:cut])
	} else if cut > 0 && isCurrency(word[:3]) {
		key, _ = numberKeys(before, word[3:])
	}
	return key
}

func isCurrency(code string) bool {
	_, err := currency.ParseISO(code)
	return err == nil
}

const digits = "0123456789"

// plainDigits writes the digits of any script, and the marks between them, in ASCII.
func plainDigits(text string) string {
	if isASCII(text) {
		return text
	}
	return strings.Map(func(r rune) rune {
		switch {
		case unicode.IsDigit(r):
			zero := r // Unicode keeps each script's digits in a row, and some rows next to each other.
			for unicode.IsDigit(zero - 1) {
				zero--
			}
			return '0' + (r-zero)%10
		case r == '٫' || r == '．':
			return '.'
		case r == '，':
			return ','
		case r == '٬' || r == '’':
			return '\''
		case r == '–' || strings.ContainsRune(hyphens, r):
			return '-'
		case unicode.Is(unicode.Zs, r):
			return ' '
		}
		return r
	}, text)
}

func without(text, characters string) string {
	return strings.Map(func(r rune) rune {
		if strings.ContainsRune(characters, r) {
			return -1
		}
		return r
	}, text)
}
