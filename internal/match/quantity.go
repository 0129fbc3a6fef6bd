package match

import (
	"math/big"
	"regexp"
	"strings"
)

const (
	// maxFractionDigits bounds each side of a fraction, as reducing one takes more than linear time.
	maxFractionDigits = 100
	// maxUnitBytes tells a unit from a sentence.
	maxUnitBytes = 40
)

// The patterns are for folded text. A leading zero, as in 007, makes a code and not a number.
const (
	plain    = `(?:(?:0|[1-9]\d*)(?:\.\d+)?|\.\d+)`
	grouped  = `[1-9]\d{0,2}(?:,\d{3})+(?:\.\d+)?`
	operand  = `(\d|\{ ?-?` + plain + ` ?\})`
	currency = `(?:\pL{0,3}\\?\p{Sc} ?)`
	word     = `[\pL\pM]+[²³]?`
	words    = word + `(?:[ /]` + word + `)*`
)

var (
	opening       = regexp.MustCompile(`^([-+]?` + currency + `|\+)?(-?)`)
	slashFraction = regexp.MustCompile(`^(` + plain + `) ?/ ?(` + plain + `)`)
	latexFraction = regexp.MustCompile(`^\\frac ?` + operand + ` ?` + operand)
	decimal       = regexp.MustCompile(`^(?:` + grouped + `|` + plain + `(?:e[-+]?\d+)?)`)
	unit          = regexp.MustCompile(`^ ?(?:\\?[%‰\p{Sc}]|°\pL?|\^\\circ|\^\{\\circ\}|` + words + `|\\text ?\{ ?` + words + ` ?\})$`)

	plainSigns = strings.NewReplacer("−", "-", `- \`, `-\`, `\$`, "$", `\%`, "%")
)

// quantity returns the key of a text that is one number, with at most a sign or currency before it and a unit after.
// Numbers in any other text stay as they are spelled, since version 3.10 is not version 3.1.
func quantity(text string) (key string, ok bool) {
	if !strings.ContainsAny(text, "0123456789") {
		return "", false
	}
	text = plainSigns.Replace(text)
	start := opening.FindStringSubmatch(text)
	number, rest, ok := leadingNumber(start[2], text[len(start[0]):])
	if !ok || len(rest) > maxUnitBytes || rest != "" && !unit.MatchString(rest) {
		return "", false
	}
	// Folded text has no capital N, so the key is that of no text, and its three parts stay apart.
	return start[1] + "N" + number + "N" + tighten(rest), true
}

// leadingNumber returns the exact value of the number that text starts with, and what follows it.
func leadingNumber(sign, text string) (value, rest string, ok bool) {
	if parts := latexFraction.FindStringSubmatch(text); parts != nil {
		value, ok = fraction(sign, strings.Trim(parts[1], "{ }"), strings.Trim(parts[2], "{ }"))
		return value, text[len(parts[0]):], ok
	}
	if parts := slashFraction.FindStringSubmatch(text); parts != nil {
		value, ok = fraction(sign, parts[1], parts[2])
		rest = text[len(parts[0]):]
		// In 1/2x the x may belong below the line.
		return value, rest, ok && (rest == "" || rest[0] == ' ' || rest[0] == '%' || strings.HasPrefix(rest, `\text`))
	}
	number := decimal.FindString(text)
	exact, ok := appendDecimal(nil, sign+strings.ReplaceAll(number, ",", ""))
	return string(exact), text[len(number):], ok && number != ""
}

// fraction returns the value as a decimal if it has one, and otherwise in lowest terms.
func fraction(sign, above, below string) (string, bool) {
	if len(above) > maxFractionDigits || len(below) > maxFractionDigits {
		return "", false
	}
	value, aboveOK := new(big.Rat).SetString(above)
	divisor, belowOK := new(big.Rat).SetString(below)
	if !aboveOK || !belowOK || divisor.Sign() == 0 {
		return "", false
	}
	if value.Quo(value, divisor); sign == "-" {
		value.Neg(value)
	}
	places, ends := value.FloatPrec()
	if !ends {
		return value.String(), true
	}
	exact, ok := appendDecimal(nil, value.FloatString(places))
	return string(exact), ok
}
