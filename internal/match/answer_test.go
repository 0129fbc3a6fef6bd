package match

import (
	"fmt"
	"math/big"
	"math/rand/v2"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

const asAnswer = pb.ValueMatch_VALUE_MATCH_ANSWER

// answers has one row for each answer: spellings are equal within a row, and different across rows.
var answers = [][]string{
	{"Lisbon.", "**lisbon**", "***Lisbon.***", "`LISBON`", `"Lisbon".`, "“Lisbon”", "'lisbon'", `$\boxed{\text{ Lisbon }}$.`, `\(\text{Lisbon.}\)`, "__Lisbon__ .\n"},
	{"Lisbon.."}, {"**Lisbon"}, {"*Lisbon"}, {"Lisbon!"}, {`"Lisbon'`},
	{"A", "$$a$$"}, {"(A)"}, {"", " ", `\boxed{}`, `$\boxed{\text{ }}$.`},
	{"."}, {"*"}, {"**", "`**`"}, {"***"}, {`""`},
	{"0.75", ".750", "3/4", `\frac{3}{4}`, `\boxed{\dfrac{6}{8}}`, `\frac34`, "3 / 4", "75e-2", "1.5/2", `\frac{-3}{-4}`},
	{"-0.75", "-3/4", `-\frac{3}{4}`, `\tfrac{-3}{4}`, "−.75"},
	{"0.33"}, {"1/3", `\frac{2}{6}`}, {"0.333"}, {"0.333..."},
	{"-5"}, {"5", "5.", "$5$", "5.0"}, {"+5"}, {"--5"}, {"5.."}, {"5!"},
	{"50%", "50.0%", `$50\%$`}, {"50"}, {"0.5", "1/2"},
	{"1,000", "1000.00", "1e3", "1E+3", "1000"},
	{"1,5"}, {"15"}, {"1.5"}, {"0,500"}, {"500"}, {"1,0000"}, {"10000"}, {"1, 000"}, {"1.000,00"},
	{"007"}, {"7"}, {"07"}, {"03/04"}, {"0", "0.0", "-0", "0/5"}, {"1/0"}, {"2/0"},
	{"$1,000", "$1000.00", `\$1,000`, "**$1,000**."}, {"$5", `$\$5$`}, {"€5", "€5.00"}, {"5€"}, {"US$5", "us$5.0"}, {"-$5"},
	{"5 kg", "5.0 KG"}, {"5 g"}, {"90°", "90.0°"}, {"5 km/h", "5.00 km/h"},
	{"1/2x"}, {"0.5x"}, {"1 1/2"}, {`1\frac{1}{2}`}, {"11/2"}, {"1/2/3"}, {"2/4/3"}, {"1/2^2"}, {"2/4^2"},
	{"Python 3.10"}, {"Python 3.1"}, {"v1.10"}, {"v1.1"}, {"1.10.0"}, {"1.1.0"},
	{"9007199254740992"}, {"9007199254740993"}, {"1e9999", "10e9998"}, {"1e10000"}, {"1e10001"},
	{`"a" or "b"`, `**"a" or "b"**`}, {`a" or "b`}, {"$1$,$2$"}, {"1$,$2"}, {"*a* and *b*"}, {"a* and *b"},
	{`\boxed{1}+\boxed{2}`}, {`1}+\boxed{2`}, {`\text{a}+\text{b}`, `\boxed{\text{a}+\text{b}}`}, {`\(a\)+\(b\)`}, {`a\)+\(b`},
	{"it's", "'it's'"}, {"2*3", "**2*3**", "*2*3*"}, {"a_b", "_a_b_"}, {`\{1,2\}`, `\boxed{\{1,2\}}`}, {"1,2"},

	{"52400", `52,\!400`, "52{,}400", `52\,400`, `\,52400\;`}, {"52, 400", `52,\ 400`, `52,\,400`, `52,\;400`}, {"52 400", `52\quad400`},
	{"[-3, 3]", "[-3,3]", `\left[-3,3\right]`, `\Bigl[ -3,\, 3 \Bigr]`, "[ - 3 , 3 ]"}, {"(-3, 3]"}, {"[3, 3]"},
	{"[-100, 100]", "[-100,100]"}, {"[1, 200, 300]", "[1,200,300]"}, {"[1,200, 300]"}, {"[1, 200,300]"},
	{"x^2 + 1", "x^2+1", "x^2 +1", `x ^ 2\,+\,1`, `\displaystyle x^2+1`}, {"x^21"}, {"x^2 1", `x^2\,1`},
	{"1, 2, 3", "1,2,3"}, {"1, 2"}, {"x = 1, 200"}, {"x = 1,200", "x=1{,}200"}, {"1,5, 2,5"}, {"1,5,2,5"},
	{`\frac{\pi}{2}`, `\dfrac{ \pi }{ 2 }`, `\displaystyle\frac {\pi} {2}`}, {"-0.5", `- \frac{1}{2}`, `-\,\tfrac12`},
	{`2\pi r`, `2 \pi r`, `2\,\pi\,r`}, {`2\pir`}, {`2\times10^{5}`, `2 \times 10^{5}`}, {"2x", `2\,x`, "2 x"},
	{`7\text{ kg}`, `7\,\text{kg}`, `7~\text{kg}`, `7\ \text{kg}`}, {"~7"}, {`\{1\}`, `\left\{ 1 \right\}`}, {"x|_0", `\left. x \right|_0`},
	{`a\leftarrow b`}, {"aarrow b"}, {`a\bigcup b`}, {`a\cup b`}, {`c:\left\x`}, {`c:\x`}, {`1\\,2`}, {`1\2`},
	{"[1 -2]"}, {"[1-2]", "[1 - 2]"}, {"- 5"}, {"- x"}, {"-x"}, {"n! = 1"}, {"n != 1"}, {"n!=1"}, {"x = -1", "x=-1"},
	{"2e + 1", "2e+ 1"}, {`2\,e+1`}, {"20", "2e+1"}, {"not able", `not\ able`}, {"notable"}, {`1\,1/3`, "1 1/3"}, {"11/3"},
}

func TestAnswersAreEqualWithinARowAndOnlyThere(t *testing.T) {
	firstWith := map[Value]string{}
	for _, row := range answers {
		want := Of(row[0], asAnswer)
		if other, taken := firstWith[want]; taken {
			t.Errorf("%q and %q differ, yet match", other, row[0])
		}
		firstWith[want] = row[0]
		for _, spelling := range row {
			if got := Of(spelling, asAnswer); got != want || (got.Flaw == Blank) != (row[0] == "") {
				t.Errorf("%q gives %+v, but %q gives %+v", spelling, got, row[0], want)
			}
		}
	}
}

func dress(random *rand.Rand, text string) string {
	for range random.IntN(8) {
		w := wrappers[random.IntN(len(wrappers))]
		if random.IntN(4) == 0 {
			text += "."
		}
		text = w.open + text + w.close
	}
	return text
}

func TestNoDressChangesAnAnswer(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 3000 {
		for _, bare := range []string{"São Paulo", `\frac{3}{4}`, "-5", "50%", "x^{2}", "€5"} {
			if dressed := dress(random, bare); Of(dressed, asAnswer) != Of(bare, asAnswer) {
				t.Fatalf("%q does not match %q", dressed, bare)
			}
		}
	}
}

func TestNumbersMatchExactlyWhenTheirValuesDo(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	valueOf, keyOf := map[string]string{}, map[string]string{}
	for range 20000 {
		above, below, power := random.Int64N(61)-30, 1+random.Int64N(20), random.IntN(7)-3
		value, spelling := big.NewRat(above, below), ""
		switch random.IntN(4) {
		case 0:
			spelling = fmt.Sprintf("%d/%d", above, below)
		case 1:
			spelling = fmt.Sprintf(`\dfrac{%d}{%d}`, above, below)
		case 2:
			spelling = value.FloatString(random.IntN(6))
			value.SetString(spelling)
		case 3:
			spelling = fmt.Sprintf("%de%d", above, power)
			value.SetString(spelling)
		}
		key, exact := Of(dress(random, spelling), asAnswer).Key, value.String()
		if valueOf[key] != "" && valueOf[key] != exact || keyOf[exact] != "" && keyOf[exact] != key {
			t.Fatalf("%q is %s and has the key %q; before, that key was %q and that value had %q", spelling, exact, key, valueOf[key], keyOf[exact])
		}
		valueOf[key], keyOf[exact] = exact, key
	}
}

// FuzzAnswerMatching checks that answers only ever lose their dress: two that match have the same letters,
// or hold numbers. What matches as text must match here.
func FuzzAnswerMatching(f *testing.F) {
	for _, row := range answers {
		f.Add(row[0], row[len(row)-1])
	}
	commands := strings.NewReplacer(`\boxed{`, "", `\text{`, "")
	letters := func(spelling string) string {
		words := strings.FieldsFunc(commands.Replace(withoutMarks(canonicalText(spelling))), func(r rune) bool { return !inWord(r) })
		return strings.Join(words, " ")
	}
	f.Fuzz(func(t *testing.T, a, b string) {
		if !utf8.ValidString(a) || !utf8.ValidString(b) {
			return
		}
		same := Of(a, asAnswer) == Of(b, asAnswer)
		if !same && Of(a, text) == Of(b, text) {
			t.Fatalf("%q and %q match as text, but not as answers", a, b)
		}
		if numbers := strings.ContainsFunc(a, unicode.IsDigit) && strings.ContainsFunc(b, unicode.IsDigit); same && !numbers && letters(a) != letters(b) {
			t.Fatalf("%q and %q differ, yet match", a, b)
		}
		x, xIsNumber := decimalValue(a)
		if y, yIsNumber := decimalValue(b); same && xIsNumber && yIsNumber && x.Cmp(y) != 0 {
			t.Fatalf("the numbers %q and %q differ, yet match", a, b)
		}
	})
}

func decimalValue(spelling string) (*big.Rat, bool) {
	if len(spelling) > 7 || strings.Trim(spelling, "0123456789./-e") != "" {
		return nil, false
	}
	return new(big.Rat).SetString(spelling)
}
