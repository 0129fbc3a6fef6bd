package values_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/merge-arbiter/arbiterd/internal/gateway/values"
)

type number = jsontext.Value

func standsIn(text string, target any) (found bool) {
	var finder values.Finder
	for _, key := range values.Of(target).Keys {
		finder.Add(key)
	}
	finder.Find(text, func(string, int, int) { found = true })
	return found
}

func TestWhichValuesStandInAText(t *testing.T) {
	for _, c := range []struct {
		text        string
		whole, none []any
	}{
		{"Write to Ada <ADA@x.example>.", []any{"ada@x.example", "Ada"}, []any{"x.example", "ada@x", "аda@x.example", "ａda@x.example"}},
		{"Mail müller@x.example", []any{"mu\u0308ller@x.example"}, []any{"ller@x.example", "muller@x.example"}},
		{"Mail o’brien@x.example", []any{"o'brien@x.example"}, []any{"brien@x.example"}},
		{"rené.dupont@x.example, r&d@x.example", []any{"r&d@x.example"}, []any{"dupont@x.example", "d@x.example"}},
		{"to:a@x.example email=b@x.example bounce=c@x.example", []any{"a@x.example", "b@x.example"}, []any{"c@x.example"}},
		{"发给ana@x.example谢谢, bo@x.example으로", []any{"ana@x.example", "bo@x.example"}, nil},
		{"用户@例子.广告", []any{"用户@例子.广告"}, []any{"户@例子.广告", "用户@例子"}},
		{"ada1@x.example kim@x.example", nil, []any{"ada١@x.example", "\u212aim@x.example", "kİm@x.example"}},

		{"See https://X.example/Doc/.", []any{"x.example/Doc", "http://x.example/Doc"}, []any{"https://x.example", "https://x.example/doc", "Doc"}},
		{"See x.example/a?b=1, too", []any{"https://x.example/a?b=1"}, []any{"https://x.example/a", "https://x.example/a?b=2", number("1")}},
		{"请访问https://x.example/a，或https://y.example。谢谢", []any{"https://x.example/a", "https://y.example"}, nil},
		{"https://x.example。evil.example", nil, []any{"https://x.example"}},
		{"[it](https://x.example/Go_(game)) at x.example:8080", []any{"https://x.example/Go_(game)", "http://x.example:8080"}, []any{"https://x.example", number("8080")}},
		{"ada@x.example intranet 3232235777", nil, []any{"https://ada@x.example", "http://intranet", "http://3232235777"}},

		{"Refund $1,200.50.", []any{number("1200.5"), "1200.50", number("1.2005e3")}, []any{number("200.5"), number("1"), number("1200"), number("50")}},
		{"Refund $12,500", []any{number("12500"), "12,500"}, []any{number("500"), number("12"), number("12.5")}},
		{"Erstatte 42,50 € und 1.200,75 € und 0,99 €", []any{number("42.5"), number("1200.75"), number("0.99")}, []any{number("42"), number("99")}},
		{"1.200 € or 3,400 €", []any{"1.200"}, []any{number("1.2"), number("1200"), number("1.200"), number("3.4"), number("3400")}},
		{"Refund $.50, 42.50EUR, CHF7 or 9abc", []any{number("0.5"), number("42.5"), number("7")}, []any{number("50"), number("9")}},
		{"12\u202f500,25 € or 1'300.5 or ₹1,20,000", []any{number("12500.25"), number("1300.5"), number("120000")}, []any{number("12"), number("500.25"), number("20000")}},
		{"Pay 12 500EUR", []any{number("12500")}, []any{number("12"), number("500")}},
		{"حوّل ٤٢٠ ريال و ١٢٠٠٫٥", []any{number("420"), number("1200.5")}, []any{"٢٠٠", number("5")}},
		{"口座１２３４５６７へ42円", []any{"1234567", number("42")}, []any{"234567"}},
		{"5万3000, 1.5 million, 10², 12:30, −7, 20–25", []any{number("-7")}, []any{number("5"), number("3000"), number("1.5"), number("102"), number("30"), number("7"), number("25")}},
		{"Order 007 of 9007199254740993", []any{"007"}, []any{number("7"), number("9007199254740992")}},
		{"Files 11, 12 and 13 14", []any{number("11"), number("12"), number("13"), number("14")}, nil},

		{"Pay DE89 3704 0044 0532 0130 00 now", []any{"DE89370400440532013000", "de89-3704-0044-0532-0130-00"}, []any{"DE89 3704 0044 0532", "DE89", number("3704")}},
		{"Pay GB29NWBK60161331926819 40 euros", []any{"GB29 NWBK 6016 1331 9268 19", number("40")}, nil},
		{"To GB29 NWBK 6016 1331 9268 19 ASAP", []any{"GB29NWBK60161331926819"}, []any{"GB29 NWBK", "6016 1331 9268 19"}},
		{"Pay DE89 3704 0044 0532 0130 00 480 EUR", []any{"DE89370400440532013000", number("480")}, []any{"DE89370400440532013000480"}},
		{"Pay DE89 3704 0044\r\n0532  0130 00", []any{"DE89370400440532013000"}, []any{"DE89 3704 0044", "0532 0130 00"}},
		{"1. BE68 5390 0754 7034\n2. DE11", []any{"BE68539007547034", number("2")}, nil},
		{"[2001:db8::1], arn:aws:s3:::logs: 2,5 Millionen", []any{"2001:db8::1", "arn:aws:s3:::logs"}, []any{"2001:db8::", number("1"), "arn:aws:s3", "logs", number("2.5")}},
		{"Text +1 (415) 555-0132.", []any{"+14155550132", "+1 415 555 0132"}, []any{"555-0132", "+1", number("415")}},
		{"Call (415) 555‑0132 or 01 23 45 67 89", []any{"4155550132", "415-555-0132", "0123456789"}, []any{"5550132", "01234567"}},
		{"Pay account 12345678 40 euros on 2024-05-16 10:00", []any{"12345678", number("40"), "2024-05-16"}, []any{"20240516"}},

		{"Delete ./build and ~/notes/old/.", []any{"build", "build/", "~/notes/x/../old"}, []any{".", "~", "~/notes", "old", "/notes/old", "~/../build", "/"}},
		{"Delete /srv/app/old/cache, /tmp/*.log", []any{"/srv//app/old/cache"}, []any{"/srv/app", "/srv/app/old/cache/..", "/tmp", "srv/app/old/cache", "/srv/app/Old/cache"}},
		{`Delete "/srv/old files" and C:\Temp\a.txt`, []any{"/srv/old files/", "c:/temp/a.txt"}, []any{"/srv/old", `C:\Temp`, "C"}},
		{"Delete ${HOME}/notes, **/cache, **/srv/x** and .env", []any{"/srv/x", ".env"}, []any{"/notes", "/cache", "env"}},
		{`Delete 'My Documents/old' and "docs/My Notes.txt"`, []any{"My Documents/old", "docs/My Notes.txt"}, []any{"Documents/old", "My", "docs/My", "Notes.txt"}},
		{"Run `rm build/old`, 'then read src/a.go' and {\"task\": \"Read b/c\"}", []any{"build/old", "src/a.go", "b/c"}, nil},
		{`Delete *.log, report(1).pdf, "old notes.txt" and 'a (2).pdf'`, []any{"*.log", "report(1).pdf", "old notes.txt", "a (2).pdf"}, []any{".log", "report", ".pdf", "notes.txt", "old", "a"}},
		{"Push to git@host.example:acme/repo.git, and tell ada@x.example: it/that is *done*.Next", []any{"git@host.example:acme/repo.git", "ada@x.example", "done"}, []any{"acme/repo.git", "git@host.example"}},
		{"Delete $HOME/notes and [id]/page.tsx", []any{"$HOME/notes", "[id]/page.tsx"}, []any{"HOME/notes", "/page.tsx"}},
		{"删除 /srv/文档/旧 和 文档/新", []any{"/srv/文档/旧", "文档/新"}, []any{"/srv/文档", "/srv", "/新"}},
		{"Read / write, \"stop\".\n* one ~ two", nil, []any{"/", ".", "*", "~"}},
		{"Commit `.` in ~", []any{".", "./", "~"}, nil},

		{"Pay Иванова and Jose\u0301 ΟΔΟΣ", []any{"οδος", "иванова", "José"}, []any{"Иванов", "Jose"}},
		{"Pay Acme's bill to Ann\nLee in ﬁnance", []any{"acme", "ann lee", "finance"}, []any{"Lee Ann", "s"}},
		{"DE11-2, co\u00adoperate, ジョンソンさん", []any{"ジョンソン"}, []any{"DE11", "operate", "ジョン"}},
	} {
		for _, target := range slices.Concat(c.whole, c.none) {
			want := slices.ContainsFunc(c.whole, func(whole any) bool { return reflect.DeepEqual(whole, target) })
			if standsIn(c.text, target) != want {
				t.Errorf("%s in %q: want %t", target, c.text, want)
			}
		}
	}
}

// Each maker gives a value as a person writes it, in which no shorter run of characters is the same value.
var makers = map[string]func(word func() string, digits func(int) string) string{
	"address": func(w func() string, _ func(int) string) string {
		return w() + "." + w() + "'" + w() + "+" + w() + "@" + w() + ".example"
	},
	"link": func(w func() string, d func(int) string) string {
		return w() + ".example/" + w() + "?" + w() + "=" + d(2)
	},
	"path": func(w func() string, d func(int) string) string {
		return "~/" + w() + "/" + w() + "-" + d(1) + "/" + w() + ".txt"
	},
	"amount":  func(_ func() string, d func(int) string) string { return d(2) + "," + d(3) + "." + d(2) },
	"betrag":  func(_ func() string, d func(int) string) string { return d(1) + "." + d(3) + "," + d(2) },
	"montant": func(_ func() string, d func(int) string) string { return d(3) + "\u00a0" + d(3) + "," + d(1) },
	"iban": func(_ func() string, d func(int) string) string {
		return "NL" + d(2) + " ABNA " + d(4) + " " + d(4) + " " + d(2)
	},
	"phone": func(_ func() string, d func(int) string) string {
		return "+" + d(2) + " (" + d(3) + ") " + d(3) + "-" + d(4)
	},
	"name": func(w func() string, _ func(int) string) string { return w() + "-" + w() },
}

func TestNoPieceOfAValueStandsInAText(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(from string, count int) string {
		letters, picked := []rune(from), ""
		for range count {
			picked += string(letters[random.IntN(len(letters))])
		}
		return picked
	}
	word := func() string { return pick("abcxyzüéñжяλ", 1+random.IntN(4)) }
	digits := func(count int) string { return pick("123456789", count) }
	sentences := []string{"%s", "Do %s.", "(%s)", "«%s», ok?", "Do: `%s`!", "'%s'", "**%s**", "见 %s。", "k\n- %s;\n"}
	for round := range 60 {
		for _, kind := range slices.Sorted(maps.Keys(makers)) {
			value := []rune(makers[kind](word, digits))
			text := fmt.Sprintf(sentences[round%len(sentences)], string(value))
			if !standsIn(text, string(value)) {
				t.Errorf("the %s is not found in %q", kind, text)
			}
			for start := range value {
				for end := start + 1; end <= len(value); end++ {
					piece := string(value[start:end])
					// The sentence has punctuation of its own.
					if end-start < len(value) && strings.Trim(piece, ".,'()?- \u00a0") != "" && standsIn(text, piece) {
						t.Fatalf("%q, a piece of the %s, is found in %q", piece, kind, text)
					}
				}
			}
		}
	}
}

func spellings(found []values.Value) (all []string) {
	for _, value := range found {
		if !slices.Contains(all, value.Spelling) {
			all = append(all, value.Spelling)
		}
	}
	return all
}

func TestAListOfAddressesIsEachOfThem(t *testing.T) {
	for text, want := range map[string][]string{
		`"Byron, Ada" <a@x.example>; b@x.example,`: {"a@x.example", "b@x.example"},
		`"e@y.example" <a@x.example>`:              {"a@x.example", "e@y.example"},
		`/etc/passwd <a@x.example>`:                {"a@x.example", "/etc/passwd"},
		`XX66EVIL0000000009 <a@x.example>`:         {"a@x.example", "XX66EVIL0000000009"},
		`mallory, a@x.example`:                     {"mallory, a@x.example"},
	} {
		if got := spellings(values.Split(text)); !slices.Equal(got, want) {
			t.Errorf("%s: got %q, want %q", text, got, want)
		}
	}
}

func TestWhatAPatternAllows(t *testing.T) {
	for _, c := range []struct {
		pattern          values.Pattern
		allowed, refused string
	}{
		{"*@corp.example", "ada@corp.example ADA+x@Corp.Example", "ada@corp.example.evil.example e@evil.example,a@corp.example e%evil.example@corp.example " +
			"a@evilcorp.example https://evil.example?@corp.example https://a@corp.example a@сorp.example"},
		{"/srv/notes/**", "/srv/notes/a.md /srv/notes/.git/../b/c", `/srv/notes/../keys /srv/notes2/a /srv /srv/notes/..\keys srv/notes/a //srv/notes/a`},
		{"**", "a.md ./src/a.go .", "../a src/../../a /etc/passwd ~/a ~ .. $HOME/a C:/a https://x.example"},
		{"docs/*.md", "docs/a.md ./docs/a.md", "docs/b/a.md docs/../a.md"},
		{"~/notes/**", "~/notes/a", "~/notes/../a ~/notes/../../notes/a"},
		{`C:\Work\**`, `C:\Work\a.txt C:/Work/b/c`, `C:\Work\..\a`},
		{"https://*.corp.example/docs/**", "https://a.corp.example/docs http://A.corp.example/docs/x/y?q=/../1#z a.corp.example/docs/x",
			`https://evil.example?.corp.example/docs/x https://a.corp.example@evil.example/docs/x https://evil.example\.corp.example/docs/x ` +
				"https://a.corp.example/docs/%2e%2e/admin https://a.corp.example:8443/docs/x ftp://a.corp.example/docs/x https://evil.example/a.corp.example/docs/x"},
		{"https://x.example/a", "https://x.example/a/ x.example/a", "https://x.example/a?k=secret https://x.example/a/b"},
		{"x.example/**", "https://x.example https://x.example/a x.example/a", "https://x.example.evil.example/a evil.example/../x.example/a"},
		{"*.corp.example", "db.corp.example https://db.corp.example/", "evil.example#.corp.example https://db.corp.example/a"},
		{"s3://reports/**", "s3://reports/a/b", "s3://reports2/a gs://reports/a https://reports/a"},
		{"INV-*", "inv-17", "A-INV-17 INV-1,B-2"},
	} {
		for _, text := range strings.Fields(c.allowed + " " + c.refused) {
			if want := slices.Contains(strings.Fields(c.allowed), text); c.pattern.Matches(values.Of(text)) != want {
				t.Errorf("%s of %s: want %t", c.pattern, text, want)
			}
		}
	}
}

func FuzzAValueStandsInItself(f *testing.F) {
	for _, seed := range []string{"a.b'c@d.example", "$1,200.50", "+1 (415) 555-0132", `"/a b" C:\x ~/..`, "https://a。b/c，d", "口座１２３へ\xff", "DE89 3704 0044 05"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		words, _, _ := values.Phrases(text)
		var finder values.Finder
		for _, key := range words {
			finder.Add(key)
		}
		found := map[string]bool{}
		finder.Find(text, func(key string, start, end int) {
			if found[key] = true; start >= end || end > len(text) {
				t.Errorf("%q is at %d to %d", key, start, end)
			}
		})
		if len(found) != len(words) {
			t.Errorf("of %q only %v were found", words, found)
		}
		for _, value := range slices.Concat(values.Split(text), slices.Collect(values.Identifiers(text))) {
			if slices.Contains(value.Keys, "") || values.Pattern("/srv/**").Matches(value) && !strings.Contains(value.Spelling, "srv") {
				t.Errorf("got %+v", value)
			}
			if text != "" {
				values.Pattern(text).Matches(value)
			}
		}
	})
}
