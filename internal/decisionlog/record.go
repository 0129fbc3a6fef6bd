// Package decisionlog writes and reads the log that docs/monitoring.md describes.
package decisionlog

import (
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/merge-arbiter/arbiterd/internal/printable"
	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

// Format is the version written. Every release must read all versions up to its own.
const Format = 1

// Kind says what a record stands for.
type Kind string

// The kinds of record.
const (
	KindCall    Kind = "call"
	KindMessage Kind = "message"
	KindEnd     Kind = "end"
)

// Header is the part of a record that is not protobuf JSON.
type Header struct {
	Format  int       `json:"format"`
	Kind    Kind      `json:"kind"`
	Time    time.Time `json:"time"`
	Version string    `json:"version"`
	// Stream is unique across daemons and their runs.
	Stream string `json:"stream,omitempty"`
	// Sequence counts a stream's records from 1, lost ones too, so that a gap shows.
	Sequence uint64 `json:"sequence,omitempty"`

	// These stand on every call and message, so that a record can be found without the start of its stream.
	Workflow string `json:"workflow,omitempty"`
	RunID    string `json:"run_id,omitempty"`
	Caller   string `json:"caller,omitempty"` // the token's name
	TraceID  string `json:"trace_id,omitempty"`

	// Turn is set on each record with decisions of a vote that the gateway took.
	Turn *Turn `json:"turn,omitempty"`
	// Hold is a held turn as the review API gives it, on a record of a hold or of its answer.
	Hold *json.RawMessage `json:"hold,omitempty"`
}

// Turn is how a turn through the gateway ended, which can differ from what the rules said of its vote.
type Turn struct {
	Outcome string `json:"outcome"`
	// Held is the reason, if the turn was held.
	Held string `json:"held,omitempty"`
	// DecisionID names the decision on which the outcome rests.
	DecisionID string `json:"decision_id,omitempty"`
}

// Record is one line of the log.
type Record struct {
	Header
	Request   *pb.ArbitrateRequest       // of a call
	Message   *pb.ArbitrateStreamRequest // of a stream's message
	Policy    *pb.Policy                 // with the daemon's defaults filled in
	Floor     *pb.Policy                 // the workflow's, or nil
	Decisions []*pb.Decision
}

type encodedRecord struct {
	Header
	Request   json.RawMessage   `json:"request,omitempty"`
	Message   json.RawMessage   `json:"message,omitempty"`
	Policy    json.RawMessage   `json:"policy,omitempty"`
	Floor     json.RawMessage   `json:"floor,omitempty"`
	Decisions []json.RawMessage `json:"decisions,omitempty"`
}

func decode(line []byte) (*Record, error) {
	var encoded encodedRecord
	// A later format may give a field another type, and must not pass for damage.
	err := json.Unmarshal(line, &encoded)
	if err != nil {
		var only struct{ Format int }
		if json.Unmarshal(line, &only) != nil {
			return nil, errors.New("the line is torn, or is not a record")
		}
		encoded.Format = only.Format
	}
	switch {
	case encoded.Format > Format:
		return nil, fmt.Errorf("the record has format %d and this build reads up to %d; use a newer arbiterctl", encoded.Format, Format)
	case encoded.Format < 1:
		return nil, errors.New(`not a decision log record: it has no "format"`)
	case err != nil:
		return nil, fmt.Errorf("the record is damaged: %w", err)
	}
	return encoded.decodeMessages()
}

func (e *encodedRecord) decodeMessages() (*Record, error) {
	record := &Record{Header: e.Header}
	if e.IsOfHold() {
		return record, nil
	}
	if e.Kind != KindCall && e.Kind != KindMessage && e.Kind != KindEnd {
		return nil, fmt.Errorf("kind: %q is unknown", printable.Clip(string(e.Kind), 40))
	}
	if e.Kind != KindCall && (e.Stream == "" || e.Sequence == 0) {
		return nil, errors.New("stream and sequence: missing from a stream's record")
	}
	var err error
	switch e.Kind {
	case KindEnd:
		return record, nil
	case KindCall:
		record.Request = &pb.ArbitrateRequest{}
		err = decodeEvidence("request", e.Request, record.Request)
	case KindMessage:
		record.Message = &pb.ArbitrateStreamRequest{}
		err = decodeEvidence("message", e.Message, record.Message)
	}
	if err != nil {
		return nil, err
	}
	record.Policy = &pb.Policy{}
	if err := decodeEvidence("policy", e.Policy, record.Policy); err != nil {
		return nil, err
	}
	if len(e.Floor) > 0 {
		record.Floor = &pb.Policy{}
		if err := decodeEvidence("floor", e.Floor, record.Floor); err != nil {
			return nil, err
		}
	}
	for i, encoded := range e.Decisions {
		decision := &pb.Decision{}
		// What a newer daemon added to its answers does not bear on deciding again.
		if err := (protojson.UnmarshalOptions{DiscardUnknown: true}).Unmarshal(encoded, decision); err != nil {
			return nil, fmt.Errorf("decisions[%d]: %w", i, err)
		}
		record.Decisions = append(record.Decisions, decision)
	}
	if e.Kind == KindCall && len(record.Decisions) != 1 && record.Request.MergeNode != "" {
		return nil, fmt.Errorf("decisions: a call with a merge node has one, not %d", len(record.Decisions))
	}
	return record, nil
}

// decodeEvidence refuses unknown fields, as the daemon does: deciding without them could turn a refusal into a COMMIT.
func decodeEvidence(field string, encoded json.RawMessage, into proto.Message) error {
	if len(encoded) == 0 {
		return fmt.Errorf("%s: missing", field)
	}
	if err := protojson.Unmarshal(encoded, into); err != nil {
		return fmt.Errorf("%s: damaged, or written by a newer daemon: %w", field, err)
	}
	return nil
}
