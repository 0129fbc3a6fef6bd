package requestfile

import (
	"bytes"
	"errors"
	"fmt"
	"iter"
	"regexp"
	"slices"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
	"go.yaml.in/yaml/v4"

	"github.com/merge-arbiter/arbiterd/internal/input/requestjson"
	"github.com/merge-arbiter/arbiterd/internal/input/textfile"
)

// maxDepth ends an anchor that holds or merges itself.
const maxDepth = 80

var (
	documentStart = regexp.MustCompile(`^---(\s|$)`)
	documentEnd   = regexp.MustCompile(`^\.\.\.(\s|$)`)
)

// nextYAMLDocument splits at the markers itself, as the parser cannot go on after a broken document.
func nextYAMLDocument(lines *lineReader) *document {
	if lines.peek() == nil {
		return nil
	}
	doc := &document{line: lines.lines.Number(), limit: maxYAMLBytes}
	begun := false
	for line := lines.peek(); line != nil && (!begun || !documentStart.Match(line)); line = lines.peek() {
		if documentEnd.Match(lines.take()) {
			break
		}
		begun = begun || !isBlankOrComment(line) && line[0] != '%'
		doc.add(line)
	}
	if !begun {
		doc.text = nil
	}
	return doc
}

// splitYAML returns the document's request, or those of its list.
func splitYAML(doc *document) (iter.Seq[part], *textfile.Error) {
	// All of it is parsed, so that text after the first value is refused and not passed over.
	var trees []yaml.Node
	if err := yaml.Load(doc.text, &trees, yaml.WithAllDocuments()); err != nil {
		return nil, yamlError(doc, err)
	}
	return func(yield func(part) bool) {
		for _, tree := range trees {
			for _, root := range elements(tree.Content[0]) {
				if root == tree.Content[0] && root.ShortTag() == "!!null" {
					continue
				}
				w := jsonWriter{line: root.Line}
				w.value(root, 0)
				request := part{json: w.json, line: doc.line - 1 + root.Line}
				if w.runaway {
					request.err = &textfile.Error{Line: request.line, Cause: "an anchor holds or merges itself, or aliases make the request too large"}
				}
				if !yield(request) {
					return
				}
			}
		}
	}, nil
}

func yamlError(doc *document, err error) *textfile.Error {
	lines := bytes.Split(doc.text, []byte("\n"))
	if i := slices.IndexFunc(lines, func(line []byte) bool { return !utf8.Valid(line) }); i >= 0 {
		return &textfile.Error{Line: i + 1, Cause: "the line is not valid Unicode; save the file as UTF-8"}
	}
	failure, ok := errors.AsType[*yaml.LoadError](err)
	if !ok {
		return &textfile.Error{Line: 1, Cause: "not valid YAML: " + err.Error()}
	}
	refusal := &textfile.Error{Line: max(failure.Mark.Line, 1), Cause: "not valid YAML: " + failure.Message}
	if from := failure.ContextMark.Line; from > 0 && from != failure.Mark.Line {
		refusal.Cause += fmt.Sprintf(" (%s from line %d)", failure.ContextMsg, doc.line+from-1)
	}
	if refusal.Line <= len(lines) && bytes.HasPrefix(bytes.TrimLeft(lines[refusal.Line-1], " "), []byte("\t")) {
		refusal.Cause += "; indent with spaces, not tabs"
	} else if i := slices.IndexFunc(lines, func(line []byte) bool { return bytes.Contains(line, []byte(":\u00a0")) }); i >= 0 {
		refusal.Cause += fmt.Sprintf("; line %d has a no-break space after a colon", doc.line+i)
	}
	return refusal
}

// jsonWriter writes YAML as JSON, line for line, so that one reader serves both and its errors name the right line.
// Every scalar becomes a string: the library would make a number of 007, and 1.1 of 1.10.
type jsonWriter struct {
	json    []byte
	line    int
	steps   int
	runaway bool
}

// enter moves down to the node's line, so an alias's content stays on the alias's own, and returns that content.
func (w *jsonWriter) enter(node *yaml.Node, depth int) *yaml.Node {
	for ; w.line < node.Line; w.line++ {
		w.json = append(w.json, '\n')
	}
	if w.steps++; depth > maxDepth || w.steps > 16*maxElements || len(w.json) > maxJSONBytes {
		w.runaway = true
	}
	if w.runaway {
		return &yaml.Node{}
	}
	return resolve(node)
}

func (w *jsonWriter) value(node *yaml.Node, depth int) {
	switch node = w.enter(node, depth); {
	case node.Kind == yaml.MappingNode:
		w.json = append(w.json, '{')
		w.members(node, map[string]int{}, depth)
		w.close('}')
	case node.Kind == yaml.SequenceNode:
		w.json = append(w.json, '[')
		for _, element := range node.Content {
			w.value(element, depth+1)
			w.json = append(w.json, ',')
		}
		w.close(']')
	case node.ShortTag() == "!!null":
		w.json = append(w.json, "null"...)
	default:
		w.json, _ = jsontext.AppendQuote(w.json, node.Value) // The parser has refused bad Unicode.
	}
}

// members writes a mapping's keys and then those that it merges with <<. The first mapping to have a key owns it.
func (w *jsonWriter) members(mapping *yaml.Node, owners map[string]int, depth int) {
	var merged []*yaml.Node
	visit := w.steps // A key that one mapping repeats is written twice, for the reader to refuse.
	for pair := range slices.Chunk(mapping.Content, 2) {
		key := w.enter(pair[0], depth)
		sources := elements(resolve(pair[1]))
		if key.ShortTag() == "!!merge" && !slices.ContainsFunc(sources, func(n *yaml.Node) bool { return resolve(n).Kind != yaml.MappingNode }) {
			merged = append(merged, sources...)
		} else if name := requestjson.Fold(key.Value); owners[name] == 0 || owners[name] == visit {
			owners[name] = visit
			w.json, _ = jsontext.AppendQuote(w.json, key.Value)
			w.json = append(w.json, ':')
			w.value(pair[1], depth+1)
			w.json = append(w.json, ',')
		}
	}
	for _, source := range merged {
		w.members(w.enter(source, depth+1), owners, depth+1)
	}
}

// close writes the bracket in place of the last comma.
func (w *jsonWriter) close(bracket byte) {
	if last := len(bytes.TrimRight(w.json, "\n")) - 1; w.json[last] == ',' {
		w.json[last] = ' '
	}
	w.json = append(w.json, bracket)
}

func resolve(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

// elements takes anything but a list as a list of one.
func elements(node *yaml.Node) []*yaml.Node {
	if node.Kind == yaml.SequenceNode {
		return node.Content
	}
	return []*yaml.Node{node}
}
