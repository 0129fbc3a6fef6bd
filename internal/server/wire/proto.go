package wire

import (
	"cmp"
	"fmt"
	"strings"
	"unicode/utf8"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/merge-arbiter/arbiterd/internal/evidence"
	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

// Call decodes a call's request from the binary format. The result does not refer to data.
func Call(data []byte, limits *evidence.Limits, reserve Reserve) (*pb.ArbitrateRequest, error) {
	req := &pb.ArbitrateRequest{}
	return req, decode(data, callSchema, req, limits, reserve)
}

// StreamMessage is like Call, for one message of a stream.
func StreamMessage(data []byte, limits *evidence.Limits, reserve Reserve) (*pb.ArbitrateStreamRequest, error) {
	msg := &pb.ArbitrateStreamRequest{}
	return msg, decode(data, streamSchema, msg, limits, reserve)
}

func decode(data []byte, s *schema, into proto.Message, limits *evidence.Limits, reserve Reserve) error {
	counter := protoCounter{census: census{limits: limits, heapBytes: len(data)}}
	if err := counter.message(data, s); err != nil {
		return err
	}
	if err := reserve(counter.heapBytes); err != nil {
		return err
	}
	if proto.Unmarshal(data, into) == nil {
		return nil
	}
	// Unmarshal does not say where it failed. A second pass does, at no cost to valid messages.
	counter = protoCounter{census: census{limits: limits}, checkText: true}
	return cmp.Or(counter.message(data, s), malformed())
}

func malformed() *evidence.Error { return evidence.Invalid("", "malformed protobuf data") }

type protoCounter struct {
	census
	checkText bool
}

func (c *protoCounter) message(data []byte, s *schema) *evidence.Error {
	c.heapBytes += s.structBytes
	for rest := data; len(rest) > 0; {
		number, kind, content, size := consumeShortField(rest)
		if size == 0 {
			number, kind, content, size = consumeField(rest)
		}
		if size < 0 {
			return malformed()
		}
		f := s.field(number)
		if f.list != notAList {
			if err := c.add(f.list, elementsIn(f, kind, content)); err != nil {
				return within(err, f.name)
			}
		}
		var err *evidence.Error
		if f.message != nil {
			err = c.message(content, f.message)
		} else if c.checkText && f.text && !utf8.Valid(content) {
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

// consumeShortField is consumeField for most fields, whose tag and length take a byte each. For others size is 0.
func consumeShortField(data []byte) (number protowire.Number, kind protowire.Type, content []byte, size int) {
	if len(data) < 2 || !isShortTag(data[0]) || data[1] >= 0x80 || int(data[1])+2 > len(data) {
		return 0, 0, nil, 0
	}
	size = int(data[1]) + 2
	return protowire.Number(data[0] >> 3), protowire.BytesType, data[2:size], size
}

// isShortTag reports whether b is the whole tag of a length-delimited field. The number 0 is malformed.
func isShortTag(b byte) bool { return b&0x87 == byte(protowire.BytesType) && b>>3 != 0 }

// elementsIn returns 1, but for a packed list of varints.
func elementsIn(f *field, kind protowire.Type, content []byte) int {
	if f.text || f.message != nil || kind != protowire.BytesType {
		return 1
	}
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
