package manual

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/yuin/goldmark/ast"
)

func (p page) links() (links []string) {
	for _, link := range all[*ast.Link](p.tree) {
		links = append(links, string(link.Destination))
	}
	for _, image := range all[*ast.Image](p.tree) {
		links = append(links, string(image.Destination))
	}
	return slices.DeleteFunc(links, func(link string) bool { return strings.Contains(link, "://") })
}

var notInAnchors = regexp.MustCompile(`[^\pL\pN_ -]`)

// anchors are spelled as GitHub spells them.
func (p page) anchors() (anchors []string) {
	for _, heading := range all[*ast.Heading](p.tree) {
		title := strings.ToLower(string(heading.Lines().Value(p.source)))
		anchors = append(anchors, strings.ReplaceAll(notInAnchors.ReplaceAllString(title, ""), " ", "-"))
	}
	return anchors
}

func brokenLinks(t *testing.T, path string) (broken []string) {
	for _, link := range readPage(t, path).links() {
		file, anchor, _ := strings.Cut(link, "#")
		target := path
		if file != "" {
			target = filepath.Join(filepath.Dir(path), file)
		}
		if _, err := os.Stat(target); err != nil || anchor != "" && !slices.Contains(readPage(t, target).anchors(), anchor) {
			broken = append(broken, link)
		}
	}
	return broken
}

func TestEveryLinkLeadsSomewhere(t *testing.T) {
	for _, path := range everyPage(t) {
		if broken := brokenLinks(t, path); len(broken) > 0 {
			t.Errorf("%s has broken links: %q", filepath.Base(path), broken)
		}
	}
}

func TestABrokenLinkIsFound(t *testing.T) {
	path := filepath.Join(t.TempDir(), "page.md")
	if err := os.WriteFile(path, []byte("# The `top`\n[a](#the-top) [b](page.md#bottom) ![c](gone.svg) `[d](code)`"), 0o600); err != nil {
		t.Fatal(err)
	}
	if got := fmt.Sprint(brokenLinks(t, path)); got != "[page.md#bottom gone.svg]" {
		t.Errorf("got %s", got)
	}
}

func TestTheReadmeLeadsToEveryPage(t *testing.T) {
	links := readPage(t, root+"/README.md").links()
	for _, path := range everyPage(t) {
		if name := strings.TrimPrefix(path, root+"/"); name != "README.md" && !slices.Contains(links, name) {
			t.Errorf("the README has no link to %s", name)
		}
	}
}

func TestLinesAreShortEnoughToRead(t *testing.T) {
	for _, path := range everyPage(t) {
		for i, line := range strings.Split(string(readPage(t, path).source), "\n") {
			longest := 125
			if strings.HasPrefix(line, "|") { // A table's row cannot be wrapped.
				longest = 160
			}
			if length := utf8.RuneCountInString(line); length > longest {
				t.Errorf("%s:%d has %d characters", filepath.Base(path), i+1, length)
			}
		}
	}
}
