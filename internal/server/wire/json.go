package wire

import (
	"bytes"
	"encoding/json"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"google.golang.org/protobuf/encoding/protojson"

	"github.com/merge-arbiter/arbiterd/internal/evidence"
	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

const (
	// maxDepth is well above the six levels that a request has.
	maxDepth = 16
	// maxKeyBytes is above any field's name, even with every letter escaped.
	maxKeyBytes = 256
	// objectBytes is about the size of a decoded message other than a node or a branch.
	objectBytes = 96
)

// JSONCall is like Call, for protobuf's JSON format.
func JSONCall(data []byte, limits *evidence.Limits, reserve Reserve) (*pb.ArbitrateRequest, error) {
	data = bytes.TrimPrefix(data, []byte("\uFEFF"))
	if len(bytes.TrimSpace(data)) == 0 {
		return nil, evidence.Invalid("", "the body is empty; send an ArbitrateRequest as JSON")
	}
	counter := jsonCounter{census: census{limits: limits, heapBytes: len(data)}}
	if err := counter.scan(data); err != nil {
		return nil, err
	}
	// Nodes and branches are about twice the size of other objects.
	if err := reserve(counter.heapBytes + (counter.nodes+counter.branches)*objectBytes); err != nil {
		return nil, err
	}
	req := &pb.ArbitrateRequest{}
	if err := protojson.Unmarshal(data, req); err != nil {
		return nil, locate(err, data, limits)
	}
	return req, nil
}

// jsonCounter follows brackets and strings, and leaves the rest of the syntax to protojson.
// It is exact on valid JSON, and protojson stops where the JSON stops being valid.
type jsonCounter struct {
	census
	open []container
}

type container struct {
	list     list   // notAList for an object
	key      []byte // an object's current key, with its quotes
	elements int
	awaiting bool // the next token starts an element or is a key
}

func (c *jsonCounter) scan(data []byte) *evidence.Error {
	for i := 0; i < len(data); i++ {
		start, b := i, data[i]
		switch b {
		case ' ', '\t', '\r', '\n':
			continue
		case ']', '}':
			c.open = c.open[:max(len(c.open)-1, 0)]
			continue
		case '"':
			for i++; i < len(data) && data[i] != '"'; i++ {
				if data[i] == '\\' {
					i++
				}
			}
		}
		if err := c.token(data[start:min(i+1, len(data))]); err != nil {
			return err
		}
	}
	return nil
}

// token takes a string, an opening bracket, or one byte of anything else.
func (c *jsonCounter) token(text []byte) *evidence.Error {
	if len(c.open) > 0 {
		top := &c.open[len(c.open)-1]
		if top.awaiting && top.list == notAList {
			top.key = text
		} else if top.awaiting {
			top.elements++
			if err := c.add(top.list, 1); err != nil {
				return within(err, jsonPath(c.open[:len(c.open)-1]))
			}
		}
		top.awaiting = text[0] == ','
	}
	kind := notAList
	switch text[0] {
	case '{':
		c.heapBytes += objectBytes
	case '[':
		kind = otherList
		if len(c.open) == 1 {
			kind = listNamed(keyName(c.open[0].key))
		}
	default:
		return nil
	}
	if len(c.open) == maxDepth {
		return evidence.Invalid(jsonPath(c.open), "nested more than %d deep", maxDepth)
	}
	c.open = append(c.open, container{list: kind, awaiting: true})
	return nil
}

// keyName unquotes a key. It returns "" for one that can be no field's name.
func keyName(quoted []byte) string {
	var name string
	if len(quoted) > maxKeyBytes || json.Unmarshal(quoted, &name) != nil {
		return ""
	}
	return name
}

func jsonPath(open []container) string {
	var path strings.Builder
	for _, c := range open {
		if c.elements > 0 {
			fmt.Fprintf(&path, "[%d]", c.elements-1)
		} else if name := keyName(c.key); name != "" {
			path.WriteString("." + name)
		}
	}
	return strings.TrimPrefix(path.String(), ".")
}

var position = regexp.MustCompile(`\(line (\d+):(\d+)\)`)

// locate adds the field's path to protojson's error, which gives only a line and a column.
// The cause can quote the request, so it is for the caller and never for a log.
func locate(err error, data []byte, limits *evidence.Limits) *evidence.Error {
	cause := strings.TrimSpace(strings.TrimPrefix(fmt.Sprintf("%.200s", err), "proto:"))
	refusal := evidence.Invalid("", "not a request in protobuf JSON: %s", strings.ToValidUTF8(cause, "\uFFFD"))
	match := position.FindStringSubmatch(cause)
	if match == nil {
		return refusal
	}
	line, _ := strconv.Atoi(match[1])
	column, _ := strconv.Atoi(match[2])
	end := 0
	for range line - 1 {
		end += bytes.IndexByte(data[end:], '\n') + 1
	}
	for range column {
		_, size := utf8.DecodeRune(data[end:])
		end += size
	}
	// If the token at fault is a key, the path should end with it.
	if end > 0 && data[end-1] == '"' {
		end += bytes.IndexByte(data[end:], '"') + 1
	}
	counter := jsonCounter{census: census{limits: limits}}
	if counter.scan(data[:end]) == nil {
		refusal.Field = jsonPath(counter.open)
	}
	return refusal
}
