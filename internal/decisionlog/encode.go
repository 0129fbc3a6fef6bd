package decisionlog

import (
	"encoding/json"
	"fmt"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/merge-arbiter/arbiterd/internal/decisionlog/jsonsize"
	"github.com/merge-arbiter/arbiterd/internal/printable"
)

// draft is a record whose size is known and whose line is not yet written. A line can be many times the size of
// its evidence, so it is written once, into memory that was set aside for it.
type draft struct {
	parts []part
	end   string
	size  int // at least the line's length
}

type part struct {
	before  string
	message proto.Message
}

func newDraft(r *Record) (*draft, error) {
	header, err := json.Marshal(r.Header)
	if err != nil {
		return nil, fmt.Errorf("decision log: encoding a record: %w", err)
	}
	d := &draft{end: string(printable.JSON(header[:len(header)-1]))}
	d.add(`,"request":`, r.Request)
	d.add(`,"message":`, r.Message)
	d.add(`,"policy":`, r.Policy)
	d.add(`,"floor":`, r.Floor)
	if len(r.Decisions) > 0 {
		d.add(`,"decisions":[`, r.Decisions[0])
		for _, decision := range r.Decisions[1:] {
			d.add(",", decision)
		}
		d.end += "]"
	}
	d.end += "}\n"
	d.size += len(d.end)
	return d, nil
}

// add appends a message, unless it is nil.
func (d *draft) add(before string, message proto.Message) {
	if message.ProtoReflect().IsValid() {
		before, d.end = d.end+before, ""
		d.parts = append(d.parts, part{before, message})
		d.size += len(before) + jsonsize.Of(message.ProtoReflect())
	}
}

func (d *draft) line() (line []byte, err error) {
	line = make([]byte, 0, d.size)
	for _, p := range d.parts {
		if line, err = (protojson.MarshalOptions{UseProtoNames: true}).MarshalAppend(append(line, p.before...), p.message); err != nil {
			return nil, fmt.Errorf("decision log: encoding a record: %w", err)
		}
	}
	return printable.JSON(append(line, d.end...)), nil
}
