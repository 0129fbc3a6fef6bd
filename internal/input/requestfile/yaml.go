package requestfile

import (
	"bytes"
	"iter"
	"regexp"

	"github.com/go-json-experiment/json/jsontext"
	"go.yaml.in/yaml/v4"

	"github.com/merge-arbiter/arbiterd/internal/input/requestjson"
	"github.com/merge-arbiter/arbiterd/internal/input/textfile"
	"github.com/merge-arbiter/arbiterd/internal/input/yamltree"
)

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
	trees, refusal := yamltree.Parse(doc.text, doc.line)
	return func(yield func(part) bool) {
		for _, tree := range trees {
			for _, root := range yamltree.Elements(tree) {
				w := jsonWriter{line: root.Line, Walk: yamltree.Walk{Steps: 16 * maxElements}}
				w.value(root, 0)
				request := part{json: w.json, line: doc.line - 1 + root.Line}
				if w.Ended() || len(w.json) > maxJSONBytes {
					request.err = &textfile.Error{Line: request.line, Cause: yamltree.Runaway}
				}
				if !yield(request) {
					return
				}
			}
		}
	}, refusal
}

// jsonWriter writes YAML as JSON, line for line, so that one reader serves both and its errors name the right line.
// Every scalar becomes a string: the library would make a number of 007, and 1.1 of 1.10.
type jsonWriter struct {
	yamltree.Walk
	json []byte
	line int
}

// enter moves down to the node's line, so an alias's content stays on the alias's own, and returns that content.
func (w *jsonWriter) enter(node *yaml.Node, depth int) *yaml.Node {
	for ; w.line < node.Line; w.line++ {
		w.json = append(w.json, '\n')
	}
	if !w.Step(depth) || len(w.json) > maxJSONBytes {
		return &yaml.Node{}
	}
	return yamltree.Resolve(node)
}

func (w *jsonWriter) value(node *yaml.Node, depth int) {
	switch node = w.enter(node, depth); {
	case node.Kind == yaml.MappingNode:
		w.json = append(w.json, '{')
		for key, value := range w.Members(node, requestjson.Fold) {
			name := w.enter(key, depth).Value
			w.json, _ = jsontext.AppendQuote(w.json, name)
			w.json = append(w.json, ':')
			w.value(value, depth+1)
			w.json = append(w.json, ',')
		}
		w.close('}')
	case node.Kind == yaml.SequenceNode:
		w.json = append(w.json, '[')
		for _, element := range node.Content {
			w.value(element, depth+1)
			w.json = append(w.json, ',')
		}
		w.close(']')
	case yamltree.IsNull(node):
		w.json = append(w.json, "null"...)
	default:
		w.json, _ = jsontext.AppendQuote(w.json, node.Value) // The parser has refused bad Unicode.
	}
}

// close writes the bracket in place of the last comma.
func (w *jsonWriter) close(bracket byte) {
	if last := len(bytes.TrimRight(w.json, "\n")) - 1; w.json[last] == ',' {
		w.json[last] = ' '
	}
	w.json = append(w.json, bracket)
}
