package wire

import (
	"bytes"
	"errors"

	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/merge-arbiter/arbiterd/internal/evidence"
	"github.com/merge-arbiter/arbiterd/internal/input/requestjson"
	"github.com/merge-arbiter/arbiterd/internal/input/textfile"
	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

// JSONCall is like Call, for JSON as arbiterctl reads it. It counts and pays for each element just before it is built.
// An error's cause can quote the request, so it is for the caller and never for a log.
func JSONCall(data []byte, limits *evidence.Limits, reserve Reserve) (*pb.ArbitrateRequest, error) {
	if err := reserve(len(data)); err != nil {
		return nil, err
	}
	text, err := textfile.Decode(data)
	if err != nil {
		return nil, evidence.Invalid("", "the body is not text: %v", err)
	}
	blankComments(text)
	if len(bytes.TrimSpace(text)) == 0 {
		return nil, evidence.Invalid("", "the body is empty; send an ArbitrateRequest as JSON")
	}
	req, count := &pb.ArbitrateRequest{}, census{limits: limits}
	err = requestjson.Unmarshal(text, req, func(descriptor protoreflect.FieldDescriptor) error {
		list := requestFields[descriptor]
		if refusal := count.add(list.list, 1); refusal != nil {
			return refusal
		}
		return reserve(slotBytes + list.message.wholeBytes())
	})
	if err != nil {
		return nil, fromJSON(err)
	}
	return req, nil
}

// blankComments clears the lines that a request file may have around its JSON. No line of JSON looks like one of them.
func blankComments(text []byte) {
	for line := range bytes.Lines(text) {
		if words := bytes.TrimSpace(line); bytes.HasPrefix(words, []byte("#")) || string(words) == "---" {
			for i := range words {
				words[i] = ' '
			}
		}
	}
}

func fromJSON(err error) error {
	bad, ok := errors.AsType[*textfile.Error](err)
	if !ok {
		return err
	}
	if _, overLimit := errors.AsType[*evidence.Error](bad.Err); bad.Err != nil && !overLimit {
		return bad.Err
	}
	return evidence.Invalid(bad.Field, "%s (line %d of the JSON)", bad.Cause, bad.Line)
}
