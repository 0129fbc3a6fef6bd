// Package yamltree is the one reader of YAML. It gives trees of nodes and not Go values, so that every scalar stays the
// text that was typed and keeps its line.
package yamltree

import (
	"bytes"
	"errors"
	"fmt"
	"iter"
	"slices"
	"unicode/utf8"

	"go.yaml.in/yaml/v4"

	"github.com/merge-arbiter/arbiterd/internal/input/textfile"
)

// Parse returns the root of each document that is not empty. The text starts on the given line of its file.
// That line counts in an error, and not in the nodes.
func Parse(text []byte, firstLine int) ([]*yaml.Node, *textfile.Error) {
	var documents []yaml.Node
	if err := yaml.Load(text, &documents, yaml.WithAllDocuments()); err != nil {
		return nil, describe(err, bytes.Split(text, []byte("\n")), firstLine)
	}
	var roots []*yaml.Node
	for _, document := range documents {
		if len(document.Content) > 0 && !IsNull(document.Content[0]) {
			roots = append(roots, document.Content[0])
		}
	}
	return roots, nil
}

// describe adds the usual causes that YAML's own message leaves a person guessing at.
func describe(err error, lines [][]byte, firstLine int) *textfile.Error {
	if i := slices.IndexFunc(lines, func(line []byte) bool { return !utf8.Valid(line) }); i >= 0 {
		return &textfile.Error{Line: firstLine + i, Cause: "the line is not valid Unicode; save the file as UTF-8"}
	}
	failure, ok := errors.AsType[*yaml.LoadError](err)
	if !ok {
		return &textfile.Error{Line: firstLine, Cause: "not valid YAML: " + err.Error()}
	}
	at, cause := max(failure.Mark.Line, 1)-1, "not valid YAML: "+failure.Message
	if from := failure.ContextMark.Line; from > 0 && from != failure.Mark.Line {
		cause += fmt.Sprintf(" (%s from line %d)", failure.ContextMsg, firstLine+from-1)
	}
	noBreak := slices.IndexFunc(lines, func(line []byte) bool { return bytes.ContainsRune(line, '\u00a0') })
	switch words := bytes.TrimLeft(lines[min(at, len(lines)-1)], " "); {
	case bytes.HasPrefix(words, []byte("\t")):
		cause += "; indent with spaces, not tabs"
	case bytes.HasPrefix(words, []byte("*")) || bytes.Contains(words, []byte("[*")):
		cause += "; put quotes around a name that starts with *"
	case noBreak >= 0:
		cause += fmt.Sprintf("; line %d has a no-break space", firstLine+noBreak)
	}
	return &textfile.Error{Line: firstLine + at, Cause: cause}
}

// IsNull reports whether a node is null, ~ or nothing at all.
func IsNull(node *yaml.Node) bool { return node.Kind == yaml.ScalarNode && node.ShortTag() == "!!null" }

// Resolve returns what an alias stands for, and any other node as it is.
func Resolve(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

// Elements takes anything but a list as a list of one.
func Elements(node *yaml.Node) []*yaml.Node {
	if node.Kind == yaml.SequenceNode {
		return node.Content
	}
	return []*yaml.Node{node}
}

// Runaway is the cause to report when a Walk has ended early.
const Runaway = "an anchor holds or merges itself, or aliases make the document too large"

// maxDepth ends an anchor that holds or merges itself.
const maxDepth = 80

// Walk bounds the work on a tree, which aliases of aliases can make endless.
type Walk struct {
	Steps int // those that are left
}

// Step pays for a visit to a node at that depth, and reports whether the walk may go on.
func (w *Walk) Step(depth int) bool {
	if w.Steps--; depth > maxDepth {
		w.Steps = -1
	}
	return !w.Ended()
}

// Ended reports whether the walk ran out of steps or went too deep.
func (w *Walk) Ended() bool { return w.Steps < 0 }

// Members yields a mapping's keys and values, and then those that it merges with <<. The first mapping to have a name
// owns it, and fold says which spellings are one name. A key that one mapping repeats comes twice, for the reader to refuse.
func (w *Walk) Members(mapping *yaml.Node, fold func(string) string) iter.Seq2[*yaml.Node, *yaml.Node] {
	return func(yield func(key, value *yaml.Node) bool) {
		owners, visits := map[string]int{}, 0
		var visit func(mapping *yaml.Node, depth int) bool
		visit = func(mapping *yaml.Node, depth int) bool {
			visits++
			var merged []*yaml.Node
			for pair := range slices.Chunk(mapping.Content, 2) {
				key, sources := Resolve(pair[0]), Elements(Resolve(pair[1]))
				if !w.Step(depth) {
					return false
				}
				if key.ShortTag() == "!!merge" && !slices.ContainsFunc(sources, cannotBeMerged) {
					merged = append(merged, sources...)
				} else if name := fold(key.Value); owners[name] == 0 || owners[name] == visits {
					if owners[name] = visits; !yield(pair[0], pair[1]) {
						return false
					}
				}
			}
			return !slices.ContainsFunc(merged, func(source *yaml.Node) bool { return !w.Step(depth) || !visit(Resolve(source), depth+1) })
		}
		visit(mapping, 0)
	}
}

func cannotBeMerged(node *yaml.Node) bool {
	return Resolve(node).Kind != yaml.MappingNode && !IsNull(Resolve(node))
}
