package match

import (
	"encoding/json"
	"math/big"
	"strings"
	"testing"
	"unicode/utf8"

	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

const (
	exact  = pb.ValueMatch_VALUE_MATCH_EXACT
	text   = pb.ValueMatch_VALUE_MATCH_TEXT
	asJSON = pb.ValueMatch_VALUE_MATCH_JSON
)

func TestMatching(t *testing.T) {
	long := strings.Repeat("x", longObject)
	for _, c := range []struct {
		match pb.ValueMatch
		a, b  string
		same  bool
	}{
		{exact, "a", "A", false},
		{exact, "a", "a ", false},
		{text, "Straße", "STRASSE", true},
		{text, " Café\u00a0au\tlait\r\n", "CAFE\u0301 au lait", true},
		{text, "ΟΔΟΣ", "οδοσ", true},
		{text, "\u13a0", "\uab70", true},
		{text, "\u212a", "k", true},
		{text, "\u1fb3\u0301", "\u03b1\u0301\u0345", true},
		{text, "a b", "ab", false},
		{text, "x²", "x2", false},
		{text, "café", "cafe", false},
		{text, "a\u200bb", "a b", false},
		{text, "a\x1fb", "a b", false},
		{asJSON, `{"a":1,"b":[2]}`, ` { "b" : [2.0], "\u0061" : 1e0 } `, true},
		{asJSON, `{"x":{"a":"` + long + `","b":1}}`, `{"x":{"b":1.0,"a":"` + long + `"}}`, true},
		{asJSON, `{"x":{"a":"` + long + `","b":1}}`, `{"x":{"b":2,"a":"` + long + `"}}`, false},
		{asJSON, `100`, `1E+2`, true},
		{asJSON, `0.0010`, `1e-3`, true},
		{asJSON, `-0`, `0.0e9`, true},
		{asJSON, `"\/\n\ud83d\ude00"`, `"/\u000a😀"`, true},
		{asJSON, `"\uD800"`, `"\ud800"`, true},
		{asJSON, `9007199254740992`, `9007199254740993`, false},
		{asJSON, `1`, `-1`, false},
		{asJSON, `1`, `10`, false},
		{asJSON, `1`, `"1"`, false},
		{asJSON, `1`, `true`, false},
		{asJSON, `[1,2]`, `[2,1]`, false},
		{asJSON, `[]`, `{}`, false},
		{asJSON, `{"a":null}`, `{}`, false},
		{asJSON, `["a,b"]`, `["a","b"]`, false},
		{asJSON, `["a\",\"b"]`, `["a","b"]`, false},
		{asJSON, `"\ud800"`, `"\ud801"`, false},
		{asJSON, `"\ud800"`, `"\ufffd"`, false},
		{asJSON, `"\ud800"`, `"\\ud800"`, false},
	} {
		a, b := Of(c.a, c.match), Of(c.b, c.match)
		if a.Flaw != NoFlaw || b.Flaw != NoFlaw || (a.Key == b.Key) != c.same {
			t.Errorf("%v: %q and %q give %+v and %+v; want same = %v", c.match, c.a, c.b, a, b, c.same)
		}
	}
}

func TestFlaws(t *testing.T) {
	nested := func(depth int) string { return strings.Repeat("[", depth) + strings.Repeat("]", depth) }
	for spelling, want := range map[string]Flaw{
		"":                        Blank,
		" \t\u0085\u2003\u3000":   Blank,
		"\u200b":                  NotJSON,
		"{oops":                   NotJSON,
		"1 2":                     NotJSON,
		"NaN":                     NotJSON,
		"```json\n1\n```":         NotJSON,
		`{"a":1,"\u0061":1}`:      RepeatedKey,
		`[{"a":{"b":1,"b":2}},1]`: RepeatedKey,
		nested(100):               NoFlaw,
		nested(101):               TooDeep,
		"1e-9999":                 NoFlaw,
		`{"a":[1e10000]}`:         LongExponent,
		"1e+00001":                LongExponent,
	} {
		if got := Of(spelling, asJSON).Flaw; got != want {
			t.Errorf("%.30q %v; want that it %v", spelling, got, want)
		}
	}
}

// FuzzJSONMatching holds the matching to encoding/json with exact numbers, wherever that loses nothing.
func FuzzJSONMatching(f *testing.F) {
	f.Add(`{"a":1,"b":[2]}`, `{"b":[2.0],"\u0061":1e0}`)
	f.Add(`[0.10,"\n",null]`, `[1e-1,"\u000a",false]`)
	f.Add(`"\ud800\u0041"`, `{"a":1,"a":2}`)
	f.Fuzz(func(t *testing.T, a, b string) {
		x, y := Of(a, asJSON), Of(b, asJSON)
		if x.Flaw != NoFlaw || y.Flaw != NoFlaw || !utf8.ValidString(a) || !utf8.ValidString(b) {
			return
		}
		treeA, treeB := decode(t, a), decode(t, b)
		same := sameTree(treeA, treeB)
		if x.Key == y.Key && !same {
			t.Fatalf("%q and %q differ, yet match", a, b)
		}
		if surrogates := strings.Contains(strings.ToLower(a+b), `\ud`); same && x.Key != y.Key && !surrogates {
			t.Fatalf("%q and %q mean the same, yet do not match", a, b)
		}
	})
}

func decode(t *testing.T, spelling string) (tree any) {
	decoder := json.NewDecoder(strings.NewReader(spelling))
	decoder.UseNumber()
	if err := decoder.Decode(&tree); err != nil {
		t.Fatalf("%q passed as JSON: %v", spelling, err)
	}
	return tree
}

func sameTree(a, b any) bool {
	switch a := a.(type) {
	case json.Number:
		b, ok := b.(json.Number)
		x, _ := new(big.Rat).SetString(string(a))
		y, _ := new(big.Rat).SetString(string(b))
		return ok && x.Cmp(y) == 0
	case []any:
		b, ok := b.([]any)
		ok = ok && len(a) == len(b)
		for i := 0; ok && i < len(a); i++ {
			ok = sameTree(a[i], b[i])
		}
		return ok
	case map[string]any:
		b, ok := b.(map[string]any)
		for key, x := range a {
			y, found := b[key]
			ok = ok && found && sameTree(x, y)
		}
		return ok && len(a) == len(b)
	default:
		return a == b
	}
}
