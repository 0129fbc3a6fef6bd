package search

import (
	"container/list"

	"google.golang.org/protobuf/proto"

	"github.com/merge-arbiter/arbiterd/internal/decisionlog"
)

const (
	// mostHeldBytes bounds the evidence of open streams, as encoded. Decoded, it takes a few times that.
	mostHeldBytes = 24 << 20
	// recordBytes stands for what any record costs to hold, however small.
	recordBytes = 256
)

// streams holds the evidence of the open streams. A crash leaves streams with no end, so when they take too much,
// those that have been silent for longest are forgotten.
type streams struct {
	limit, held int
	byID        map[string]*list.Element
	bySilence   list.List // of *stream
}

type stream struct {
	id       string
	sequence uint64
	bytes    int
	*evidence
}

func newStreams(limit int) *streams { return &streams{limit: limit, byID: map[string]*list.Element{}} }

// take adds a message to its stream's evidence. It returns nil for a record that was written twice.
func (s *streams) take(record *decisionlog.Record) *evidence {
	element := s.byID[record.Stream]
	if element == nil {
		element = s.bySilence.PushBack(&stream{id: record.Stream, evidence: newEvidence()})
		s.byID[record.Stream] = element
	}
	s.bySilence.MoveToBack(element)
	current := element.Value.(*stream)
	if record.Sequence <= current.sequence {
		return nil
	}
	current.partial = current.partial || record.Sequence != current.sequence+1
	current.sequence = record.Sequence
	current.add(record.Message)

	size := recordBytes + proto.Size(record.Message)
	for _, decision := range record.Decisions {
		size += len(decision.GetValue()) + recordBytes/4
	}
	current.bytes += size
	for s.held += size; s.held > s.limit; {
		s.forget(s.bySilence.Front().Value.(*stream).id)
	}
	return current.evidence
}

func (s *streams) forget(id string) {
	if element := s.byID[id]; element != nil {
		s.held -= s.bySilence.Remove(element).(*stream).bytes
		delete(s.byID, id)
	}
}
