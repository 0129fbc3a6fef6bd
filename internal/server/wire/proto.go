package wire

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/merge-arbiter/arbiterd/internal/evidence"
	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

// Call decodes a call's request from the binary format. The result's strings are parts of data, which must not change.
// Keeping any of them keeps all of data, which suits a call and not a stream.
func Call(data []byte, limits *evidence.Limits, reserve Reserve) (*pb.ArbitrateRequest, error) {
	req := &pb.ArbitrateRequest{}
	counter, err := admit(data, callSchema, limits, reserve)
	switch {
	case err != nil:
		return req, err
	case counter.unusual:
		err = proto.Unmarshal(data, req)
	default:
		// vtprotobuf's generated decoder takes half the time, without which the daemon misses its goal for throughput.
		err = req.UnmarshalVTUnsafe(data)
	}
	if err != nil {
		return req, malformed()
	}
	return req, nil
}

// StreamMessage decodes one message of a stream. The result does not refer to data.
func StreamMessage(data []byte, limits *evidence.Limits, reserve Reserve) (*pb.ArbitrateStreamRequest, error) {
	msg := &pb.ArbitrateStreamRequest{}
	_, err := admit(data, streamSchema, limits, reserve)
	if err == nil && proto.Unmarshal(data, msg) != nil {
		err = malformed()
	}
	return msg, err
}

// admit counts a message's elements, checks that its text is UTF-8, and reserves its memory.
func admit(data []byte, s *schema, limits *evidence.Limits, reserve Reserve) (protoCounter, error) {
	counter := protoCounter{census: census{limits: limits, heapBytes: len(data)}}
	if err := counter.message(data, s); err != nil {
		return counter, err
	}
	return counter, reserve(counter.heapBytes)
}

func malformed() *evidence.Error { return evidence.Invalid("", "malformed protobuf data") }

type protoCounter struct {
	census
	// unusual means an unknown field or a packed list. The generated decoder is less strict about those.
	unusual bool
}

func (c *protoCounter) message(data []byte, s *schema) *evidence.Error {
	c.heapBytes += s.structBytes
	for rest := data; len(rest) > 0; {
		number, kind, content, size := consumeField(rest)
		if size < 0 {
			return malformed()
		}
		f := s.field(number)
		elements, packed := 1, kind == protowire.BytesType && !f.text && f.message == nil
		if packed {
			elements = varintsIn(content)
		}
		c.unusual = c.unusual || packed || f.name == ""
		if f.list != notAList {
			if err := c.add(f.list, elements); err != nil {
				return within(err, f.name)
			}
		}
		var err *evidence.Error
		if f.message != nil {
			err = c.message(content, f.message)
		} else if f.text && !utf8.Valid(content) {
			err = evidence.Invalid("", "not valid UTF-8")
		}
		if err != nil {
			if f.list == notAList {
				return within(err, f.name)
			}
			return within(err, fmt.Sprintf("%s[%d]", f.name, occurrences(data[:len(data)-len(rest)], number)))
		}
		rest = rest[size:]
	}
	return nil
}

// consumeField parses the first field. content is nil unless it is length-delimited, and size is negative if it is malformed.
func consumeField(data []byte) (number protowire.Number, kind protowire.Type, content []byte, size int) {
	// Most fields are short texts, whose tag and length take a byte each. The goal for throughput needs this shortcut.
	if len(data) > 2 && data[0] >= 1<<3 && data[0]|data[1] < 0x80 && int(data[1]) <= len(data)-2 {
		if number, kind = protowire.DecodeTag(uint64(data[0])); kind == protowire.BytesType {
			return number, kind, data[2 : 2+data[1]], 2 + int(data[1])
		}
	}
	number, kind, tagSize := protowire.ConsumeTag(data)
	switch {
	case tagSize < 0, kind == protowire.StartGroupType: // proto3 has no groups, and skipping nested ones takes a deep stack.
		size = -1
	case kind == protowire.BytesType:
		content, size = protowire.ConsumeBytes(data[tagSize:])
	default:
		size = protowire.ConsumeFieldValue(number, kind, data[tagSize:])
	}
	if size < 0 {
		return 0, 0, nil, size
	}
	return number, kind, content, tagSize + size
}

func varintsIn(content []byte) int {
	n := 0
	for _, b := range content {
		if b < 0x80 {
			n++
		}
	}
	return n
}

// occurrences counts a field in data that has been parsed before.
func occurrences(data []byte, wanted protowire.Number) int {
	n := 0
	for len(data) > 0 {
		number, _, _, size := consumeField(data)
		if number == wanted {
			n++
		}
		data = data[size:]
	}
	return n
}

func within(err *evidence.Error, parent string) *evidence.Error {
	err.Field = strings.TrimSuffix(parent+"."+err.Field, ".")
	return err
}
