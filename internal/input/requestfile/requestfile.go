// Package requestfile reads files of requests, in JSON, JSON Lines or YAML,
// and remembers where each part stood, so that an error can name its line.
package requestfile

import (
	"errors"
	"fmt"
	"io"
	"iter"
	"path/filepath"
	"regexp"
	"strings"

	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/merge-arbiter/arbiterd/internal/evidence"
	"github.com/merge-arbiter/arbiterd/internal/input/requestjson"
	"github.com/merge-arbiter/arbiterd/internal/input/textfile"
	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

// maxElements bounds the work on a request that the rules would refuse anyway, such as one that aliases blow up.
var (
	limits      = evidence.DefaultLimits()
	maxElements = limits.Nodes + limits.Branches + limits.Elements
)

// Request is a request and its place in a file.
type Request struct {
	Message *pb.ArbitrateRequest
	File    string
	Line    int

	json []byte
}

// Place returns "file:line".
func (r *Request) Place() string { return fmt.Sprintf("%s:%d", r.File, r.Line) }

// Refuse returns an error on the line of field or, if the file leaves it out, of the nearest part around it.
func (r *Request) Refuse(field, cause string) *textfile.Error {
	return &textfile.Error{File: r.File, Line: r.Line - 1 + requestjson.LineOf(r.json, field), Field: field, Cause: cause}
}

// Read yields each request in input, or a *textfile.Error in its place. Any other error is the input's own, and is
// the last. It holds one document in memory at a time. The name is for errors, and its extension settles the syntax.
func Read(name string, input io.Reader) iter.Seq2[*Request, error] {
	return func(yield func(*Request, error) bool) {
		lines := &lineReader{lines: textfile.NewLines(input, maxJSONBytes)}
		next, split := nextJSONDocument, splitJSON
		if isYAML(name, lines) {
			next, split = nextYAMLDocument, splitYAML
		}
		empty := true
		for doc := next(lines); doc != nil && !lines.failed(); doc = next(lines) {
			for part := range doc.parts(split) {
				empty = false
				if request, err := part.request(name); !yield(request, textfile.In(name, err)) {
					return
				}
			}
		}
		if lines.failed() {
			yield(nil, lines.err)
		} else if empty {
			yield(nil, &textfile.Error{File: name, Cause: "there is no request in it"})
		}
	}
}

// Value is a JSON value of any shape, and the line on which it starts.
type Value struct {
	JSON []byte
	Line int
}

// Values is like Read, for a file of other JSON than the arbiter's requests.
func Values(name string, input io.Reader) iter.Seq2[Value, error] { return values(name, input, true) }

// Elements is like Values, but takes a list for its elements.
func Elements(name string, input io.Reader) iter.Seq2[Value, error] {
	return values(name, input, false)
}

func values(name string, input io.Reader, wholeLists bool) iter.Seq2[Value, error] {
	return func(yield func(Value, error) bool) {
		lines := &lineReader{lines: textfile.NewLines(input, maxJSONBytes)}
		for doc := nextJSONDocument(lines); doc != nil && !lines.failed(); doc = nextJSONDocument(lines) {
			doc.wholeLists = wholeLists
			for part := range doc.parts(splitJSON) {
				if !yield(Value{part.json, part.line}, textfile.In(name, part.err)) {
					return
				}
			}
		}
		if lines.failed() {
			yield(Value{}, fmt.Errorf("%s: %w", name, lines.err))
		}
	}
}

var yamlOpening = regexp.MustCompile(`^\s*(%|---|-\s|[{\[\s]*[\w-]+\s*:\s|["']\w+["']\s*:)`)

func isYAML(name string, lines *lineReader) bool {
	switch strings.ToLower(filepath.Ext(strings.TrimSuffix(name, ".gz"))) {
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

// part is one request as JSON and the line of the file on which it starts, or why there is none.
type part struct {
	json []byte
	line int
	err  error
}

func (p part) request(file string) (*Request, error) {
	if p.err != nil {
		return nil, p.err
	}
	message, elements := &pb.ArbitrateRequest{}, 0
	err := requestjson.UnmarshalAt(p.line, p.json, message, func(protoreflect.FieldDescriptor) error {
		if elements++; elements > maxElements {
			return errors.New("the request has more list elements than all the limits together")
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return &Request{Message: message, File: file, Line: p.line, json: p.json}, nil
}
