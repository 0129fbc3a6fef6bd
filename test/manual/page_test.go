package manual

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/text"
)

const root = "../.."

type page struct {
	source []byte
	tree   ast.Node
}

func readPage(t *testing.T, path string) page {
	t.Helper()
	source, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return page{source, goldmark.New(goldmark.WithExtensions(extension.Table)).Parser().Parse(text.NewReader(source))}
}

// all returns the nodes of one type below a node, in order.
func all[T ast.Node](below ast.Node) (found []T) {
	for child := below.FirstChild(); child != nil; child = child.NextSibling() {
		if node, ok := child.(T); ok {
			found = append(found, node)
		}
		found = append(found, all[T](child)...)
	}
	return found
}

func everyPage(t *testing.T) []string {
	t.Helper()
	pages, err := filepath.Glob(root + "/docs/*.md")
	if err != nil || len(pages) == 0 {
		t.Fatalf("no pages: %v", err)
	}
	return append(pages, root+"/README.md", root+"/CHANGELOG.md")
}
