package requestfile

import (
	"bytes"
	"errors"
	"fmt"
	"iter"
	"regexp"
	"unicode/utf8"

	"go.yaml.in/yaml/v4"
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
	doc := &document{line: lines.number + 1, limit: maxYAMLBytes}
	begun := false
	for line := lines.peek(); line != nil; line = lines.peek() {
		if documentEnd.Match(line) {
			lines.take()
			break
		}
		if begun && documentStart.Match(line) {
			break
		}
		begun = begun || !isBlankOrComment(line) && line[0] != '%'
		doc.add(lines.take())
	}
	if !begun {
		doc.text = nil
	}
	return doc
}

func parseYAML(doc *document) iter.Seq2[*Request, *Error] {
	return func(yield func(*Request, *Error) bool) {
		roots, refusal := yamlRoots(doc)
		if refusal != nil {
			yield(nil, refusal)
			return
		}
		for _, root := range roots {
			var request *Request
			message, refusal := decodeRequest(root)
			if refusal == nil {
				request = &Request{Message: message, Line: root.Line, tree: func() (*yaml.Node, *Error) { return root, nil }}
			}
			if !yield(request, refusal) {
				return
			}
		}
	}
}

// yamlRoots returns the document's request, or those of its list, with lines counted from the top of the file.
func yamlRoots(doc *document) ([]*yaml.Node, *Error) {
	if refusal := doc.checkSize(); refusal != nil {
		return nil, refusal
	}
	line := doc.line
	for text := range bytes.Lines(doc.text) {
		if !utf8.Valid(text) {
			return nil, &Error{Line: line, Cause: "the line is not valid Unicode; save the file as UTF-8"}
		}
		line++
	}
	// All of it is parsed, so that text after the first value is refused and not passed over.
	var trees []yaml.Node
	if err := yaml.Load(doc.text, &trees, yaml.WithAllDocuments()); err != nil {
		return nil, yamlError(doc, err)
	}
	var roots []*yaml.Node
	for _, tree := range trees {
		shiftLines(&tree, doc.line-1)
		for _, root := range tree.Content {
			if root.Kind == yaml.SequenceNode {
				roots = append(roots, root.Content...)
			} else if !isNull(root) {
				roots = append(roots, root)
			}
		}
	}
	return roots, nil
}

func yamlError(doc *document, err error) *Error {
	failure, ok := errors.AsType[*yaml.LoadError](err)
	if !ok {
		return &Error{Line: doc.line, Cause: "not valid YAML: " + err.Error()}
	}
	refusal := &Error{Line: doc.line + max(failure.Mark.Line-1, 0), Cause: "not valid YAML: " + failure.Message}
	if from := failure.ContextMark.Line; from > 0 && from != failure.Mark.Line {
		refusal.Cause += fmt.Sprintf(" (%s from line %d)", failure.ContextMsg, doc.line+from-1)
	}
	if lines := bytes.Split(doc.text, []byte("\n")); refusal.Line-doc.line < len(lines) &&
		bytes.HasPrefix(bytes.TrimLeft(lines[refusal.Line-doc.line], " "), []byte("\t")) {
		refusal.Cause += "; indent with spaces, not tabs"
	} else if at := bytes.Index(doc.text, []byte(":\u00a0")); at >= 0 {
		refusal.Cause += fmt.Sprintf("; line %d has a no-break space after a colon", doc.lineAt(at))
	}
	return refusal
}

func shiftLines(node *yaml.Node, by int) {
	node.Line += by
	for _, child := range node.Content {
		shiftLines(child, by)
	}
}
