package match

import (
	"strconv"
	"strings"
)

const maxExponentDigits = 4

// appendDecimal appends a decimal number as its significant digits and a power of ten, which is exact and never
// writes the zeros out. It reports false if the exponent is too long.
func appendDecimal(out []byte, number string) ([]byte, bool) {
	exponent := 0
	if i := strings.IndexAny(number, "eE"); i >= 0 {
		if len(strings.TrimLeft(number[i+1:], "+-")) > maxExponentDigits {
			return out, false
		}
		exponent, _ = strconv.Atoi(number[i+1:]) // a sign and four digits at most
		number = number[:i]
	}
	number, negative := strings.CutPrefix(number, "-")
	whole, fraction, _ := strings.Cut(number, ".")
	digits := strings.TrimLeft(whole+fraction, "0")
	significant := strings.TrimRight(digits, "0")
	if significant == "" {
		return append(out, '0'), true
	}
	if negative {
		out = append(out, '-')
	}
	out = append(out, significant...)
	if exponent += len(digits) - len(significant) - len(fraction); exponent != 0 {
		out = strconv.AppendInt(append(out, 'e'), int64(exponent), 10)
	}
	return out, true
}
