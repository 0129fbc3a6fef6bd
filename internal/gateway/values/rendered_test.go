package values_test

import (
	"bytes"
	"slices"
	"strings"
	"testing"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/renderer/html"
	browser "golang.org/x/net/html"

	"github.com/merge-arbiter/arbiterd/internal/gateway/values"
)

var linksIn = map[string][]string{
	"See [it](HTTP://a.example/x), or _www.b.example.": {"HTTP://a.example/x", "www.b.example"},
	"请访问https://a.example/x，谢谢":                        {"https://a.example/x"},
	"https://a.example，@b.example":                     {"https://a.example，@b.example"},
	"[x](https://a.example/x，secret)":                  {"https://a.example/x，secret", "https://a.example/x"},
	"![](//a.example/p?k=1 'title')":                   {"//a.example/p?k=1"},
	`![](https\://a.example/p)`:                        {"https://a.example/p"},
	"![a][r]\n\n> [r]:\n> <//a.example/p q>":           {"//a.example/p q"},
	"[x](https:a.example) <mailto:e@a.example>":        {"https:a.example", "e@a.example"},
	`<IMG SRC = "https&#58;//a.example/p?a=1&amp;b">`:  {"https://a.example/p?a=1&b"},
	"<a href='ht\ntps:/\t/a.example'>":                 {"https://a.example"},
	"//a.example/p?k=1":                                {"//a.example/p?k=1"},
	`<img src=/\a.example>`:                            {`/\a.example`},
	"`<!--` <img srcset=\"a.png, //a.example/b 2x\">":  {"//a.example/b"},
	`<p style="background:url(\2f/a.example)">`:        {"//a.example"},
	`<a href="https://a.example/?x=1&copy=2">`:         {"https://a.example/?x=1&copy=2"},

	`<img srcset="a.png 1x,//2130706433/p 2x, \\0x7f000001 3x">`:     {"//2130706433/p", `\\0x7f000001`},
	`<img srcset="https://a.example/w_1,h_2/p 1x, https:b 2x">`:      {"https://a.example/w_1,h_2/p", "https:b"},
	`<a ping="/own //[::1]/p"><meta content="0;//intranet">`:         {"//[::1]/p", "//intranet"},
	`<style>@import '//2130706433'; a{b:u\72l(//intranet)}</style>`:  {"//2130706433", "//intranet"},
	`<p style="background:image-set('a.png' 1x, '/\2f u@host' 2x)">`: {`/\2f`, "//u@host"},
	`deps = ["//base:log"]; content = "Note:this"`:                   nil,

	`https\://a.example and www&#46;b.example`:                                  {"https://a.example", "www.b.example"},
	"[a](docs/a.md) ![](data:image/png;base64,AA) <img src=cid:1> [b](#top)":    nil,
	"x = a //b.c\nitems[0]: int = data['key:value'] // Awww. std::vector<a::b>": nil,
}

func TestWhichLinksAreFound(t *testing.T) {
	for text, want := range linksIn {
		if got := spellings(slices.Collect(values.Links(text))); !slices.Equal(got, want) {
			t.Errorf("%q: got %q, want %q", text, got, want)
		}
	}
}

func TestNeitherPaddingNorNestingHidesALink(t *testing.T) {
	for _, text := range []string{
		"<img src='/" + strings.Repeat("\n", 100_000) + "/a.example'>",
		"<img src" + strings.Repeat(" ", 100_000) + "=//a.example>",
		strings.Repeat("](", 100_000) + " ![](//a.example)",
	} {
		if got := spellings(slices.Collect(values.Links(text))); len(got) != 1 || !strings.Contains(got[0], "//a.example") {
			t.Errorf("%.20q…: got %.40q", text, got)
		}
	}
}

// A real Markdown renderer and a real HTML parser must find no link to a host that Links has missed.
func FuzzNoRendererFindsAnotherLink(f *testing.F) {
	for text := range linksIn {
		f.Add(strings.ReplaceAll(text, "a.example", "2130706433")) // A host with no dot is the hardest to see.
	}
	markdown := goldmark.New(goldmark.WithRendererOptions(html.WithUnsafe()))
	f.Fuzz(func(t *testing.T, text string) {
		found := strings.ToLower(strings.Join(spellings(slices.Collect(values.Links(text))), " "))
		var page bytes.Buffer
		if err := markdown.Convert([]byte(text), &page); err != nil {
			t.Fatal(err)
		}
		for _, shown := range []string{text, page.String()} {
			tree, err := browser.Parse(strings.NewReader(shown))
			if err != nil {
				return
			}
			for node := range tree.Descendants() {
				for _, attribute := range node.Attr {
					for _, link := range linksOf(attribute) {
						if link = strings.TrimPrefix(link, "https:"); strings.HasPrefix(link, "//2130706433") && !strings.Contains(found, "2130706433") {
							t.Errorf("%s is missing from %q", attribute.Val, found)
						}
					}
				}
			}
		}
	})
}

func linksOf(attribute browser.Attribute) []string {
	switch value := strings.ToLower(attribute.Val); attribute.Key {
	case "src", "href":
		return []string{value}
	case "srcset", "ping":
		return strings.FieldsFunc(value, func(r rune) bool { return strings.ContainsRune(" \t\n,", r) })
	}
	return nil
}
