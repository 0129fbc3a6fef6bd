// Package requestfile reads requests as people write them, in JSON, JSON Lines or YAML,
// and remembers where each part stood, so that an error can name its line.
package requestfile

import (
	"fmt"
	"io"
	"iter"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v4"

	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

// Error is bad input, and where it is.
type Error struct {
	File  string
	Line  int    // 0 if the whole file is at fault
	Field string // such as "branches[2].node_id"; may be empty
	Cause string
}

func (e *Error) Error() string {
	place := e.File
	if e.Line > 0 {
		place += ":" + strconv.Itoa(e.Line)
	}
	if e.Field != "" {
		place += ": " + e.Field
	}
	return place + ": " + e.Cause
}

// Request is a request and its place in a file.
type Request struct {
	Message *pb.ArbitrateRequest
	File    string
	Line    int

	tree func() (*yaml.Node, *Error)
}

// Place returns "file:line".
func (r *Request) Place() string { return fmt.Sprintf("%s:%d", r.File, r.Line) }

// Refuse returns an error on the line of field or, if the file leaves it out, of the nearest part around it.
func (r *Request) Refuse(field, cause string) *Error {
	refusal := &Error{File: r.File, Line: r.Line, Field: field, Cause: cause}
	if root, err := r.tree(); err == nil {
		refusal.Line = lineOf(root, field)
	}
	return refusal
}

// Read yields each request in input, or an *Error in its place. Any other error is the input's own, and is the last.
// It holds one request in memory at a time. The name is for errors, and its extension settles the syntax.
func Read(name string, input io.Reader) iter.Seq2[*Request, error] {
	return func(yield func(*Request, error) bool) {
		lines := newLineReader(input)
		next, parse := nextJSONDocument, parseJSON
		if isYAML(name, lines) {
			next, parse = nextYAMLDocument, parseYAML
		}
		empty := true
		for doc := next(lines); doc != nil && !lines.failed(); doc = next(lines) {
			for request, refusal := range parse(doc) {
				empty = false
				var err error
				if refusal != nil {
					refusal.File, err = name, refusal
				} else {
					request.File = name
				}
				if !yield(request, err) {
					return
				}
			}
		}
		if lines.failed() {
			yield(nil, lines.err)
		} else if empty {
			yield(nil, &Error{File: name, Cause: "there is no request in it"})
		}
	}
}

var yamlOpening = regexp.MustCompile(`^\s*(%|---|-\s|[{\[\s]*[\w-]+\s*:\s|["']\w+["']\s*:)`)

func isYAML(name string, lines *lineReader) bool {
	switch strings.ToLower(filepath.Ext(name)) {
	case ".yaml", ".yml":
		return true
	case ".json", ".jsonl", ".ndjson":
		return false
	}
	for isBlankOrComment(lines.peek()) {
		lines.take()
	}
	return yamlOpening.Match(lines.peek())
}
