package responses

import (
	"cmp"
	"errors"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/merge-arbiter/arbiterd/internal/gateway/protocol"
)

type event struct {
	Type           string              `json:"type"`
	SequenceNumber int                 `json:"sequence_number"`
	Response       jsontext.Value      `json:"response"`
	OutputIndex    *int                `json:"output_index"`
	ItemID         string              `json:"item_id"`
	Item           jsontext.Value      `json:"item"`
	Error          jsontext.Value      `json:"error"`
	Delta          protocol.Arguments  `json:"delta"`
	Arguments      *protocol.Arguments `json:"arguments"`
	Input          *protocol.Arguments `json:"input"`
}

// stream reads a reply that gives each call up to four times: in pieces, as whole arguments, as a finished item and in
// the final response. Different SDKs act on different ones, so it drops a call's events, and writes them anew at the end.
type stream struct {
	reply   *protocol.Reply
	items   []*streamedItem
	byID    map[string]*streamedItem
	byIndex map[int]*streamedItem // the latest that had each index
	// withheld is what follows the events that are recorded at once.
	withheld []withheld
	sequence int // of the last event that was not withheld

	last     protocol.Event // the one with the final response
	final    *response
	rawFinal jsontext.Value
}

// withheld is an event, or else the place where a call's events are to be written.
type withheld struct {
	event protocol.Event
	call  *streamedItem
}

type streamedItem struct {
	// item and raw are the latest that it was sent whole.
	*item
	raw    jsontext.Value
	place  int
	isDone bool
	pieces []byte
	// These say which of its events came before the first that was withheld.
	addedPassed, donePassed bool
}

// NewStream implements protocol.Protocol.
func (Protocol) NewStream(into *protocol.Reply) protocol.Stream {
	return &stream{reply: into, byID: map[string]*streamedItem{}, byIndex: map[int]*streamedItem{}}
}

var errTwoStories = errors.New("its events disagree about a call")

func (s *stream) Add(raw protocol.Event) (protocol.Kind, error) {
	if strings.TrimSpace(raw.Data) == "[DONE]" {
		return protocol.Last, nil
	}
	e, err := protocol.ReadReply[event]([]byte(raw.Data))
	if err != nil {
		return 0, err
	}
	if e.Type == "" && (raw.Name == "" || raw.Name == "error") && protocol.IsSet(e.Error) {
		return protocol.Failure, nil
	}
	if err := raw.CheckName(e.Type); err != nil {
		return 0, err
	}
	kind, err := s.add(raw, e)
	if len(s.withheld) == 0 && kind != protocol.Last {
		s.sequence = e.SequenceNumber
	} else if kind != protocol.Idle {
		kind = max(kind, protocol.Withheld)
	}
	return kind, err
}

func (s *stream) add(raw protocol.Event, e *event) (protocol.Kind, error) {
	name := strings.TrimPrefix(e.Type, "response.")
	if takesItem := name == "output_item.added" || name == "output_item.done"; takesItem && !protocol.IsSet(e.Item) {
		return protocol.Idle, nil // Some servers send such an event, and SDKs skip it.
	} else if !takesItem && protocol.IsSet(e.Item) {
		return 0, errors.New("an event has an item that its type does not")
	}
	if protocol.IsSet(e.Response) {
		sent, err := protocol.ReadReply[response](e.Response)
		switch {
		case err != nil:
			return 0, err
		case name == "completed" || name == "incomplete":
			s.last, s.final, s.rawFinal = raw, sent, e.Response
			s.reply.Unrecorded += len(raw.Data)
			return protocol.Last, nil
		case len(callsOf(sent.Output)) > 0 && name == "failed":
			return 0, protocol.ErrEndedEarly
		case len(callsOf(sent.Output)) > 0:
			return 0, errTwoStories
		}
		sent.addHeadTo(s.reply)
	}
	about, kind := s.find(e.OutputIndex, e.ItemID), protocol.Passable
	switch isPiece := strings.HasPrefix(name, "function_call_arguments.") || strings.HasPrefix(name, "custom_tool_call_input."); {
	case name == "keepalive" || name == "ping" || name == "in_progress":
		kind = protocol.Idle
	case name == "error" || name == "failed":
		return protocol.Failure, nil
	case protocol.IsSet(e.Item):
		var err error
		if about, err = s.addItem(e, name == "output_item.done"); err != nil {
			return 0, err
		}
	case isPiece && (about == nil || !about.mayBeCall()):
		return 0, errTwoStories
	case isPiece:
		if whole := cmp.Or(e.Arguments, e.Input); whole != nil {
			about.pieces, e.Delta = nil, *whole
		}
		about.pieces, s.reply.Unrecorded = append(about.pieces, e.Delta...), s.reply.Unrecorded+len(e.Delta)
	case name == "output_text.delta":
		s.reply.Words.AddText(protocol.Loose(e.Delta))
	case strings.HasSuffix(name, ".delta"):
		s.reply.Words.AddReasoning(protocol.Loose(e.Delta))
	}
	if about == nil || !about.mayBeCall() {
		if about != nil && e.OutputIndex != nil && *e.OutputIndex != about.place {
			raw = raw.Edited(protocol.Object{"output_index": about.place})
		}
		raw.Opens = name == "created"
		s.keep(raw)
	}
	return kind, nil
}

func (s *stream) keep(raw protocol.Event) {
	if len(s.withheld) == 0 {
		s.reply.Recording.Add(raw)
		return
	}
	s.withheld, s.reply.Unrecorded = append(s.withheld, withheld{event: raw}), s.reply.Unrecorded+len(raw.Data)
}

// find returns the item that an event is about, or nil. Some servers give all items one index or one id, and some give
// each event a new id.
func (s *stream) find(index *int, id string) *streamedItem {
	var byIndex *streamedItem
	if index != nil {
		byIndex = s.byIndex[*index]
	}
	if byIndex != nil && byIndex.key() == id {
		return byIndex
	}
	return cmp.Or(s.byID[id], byIndex)
}

// key is what events call the item by.
func (it *item) key() string { return cmp.Or(it.ID, it.CallID) }

func (s *stream) addItem(e *event, done bool) (*streamedItem, error) {
	sent, err := protocol.ReadReply[item](e.Item)
	if err != nil {
		return nil, err
	}
	known := s.find(e.OutputIndex, sent.key())
	switch {
	case known != nil && known.isDone && known.mayBeCall() && known.key() == sent.key() && sameCall(known.item, sent):
		return nil, errTwoStories // It may be the same call again, or a second one.
	case known == nil || known.isDone || !done:
		known = &streamedItem{place: len(s.items)}
		if sent.mayBeCall() {
			s.withheld = append(s.withheld, withheld{call: known})
		}
		s.items, known.addedPassed = append(s.items, known), len(s.withheld) == 0
		if e.OutputIndex != nil {
			s.byIndex[*e.OutputIndex] = known
		}
		if sent.key() != "" {
			s.byID[sent.key()] = known
		}
	case known.mayBeCall() != sent.mayBeCall():
		return nil, errTwoStories
	}
	known.item, known.raw, known.isDone, known.donePassed = sent, e.Item, done, done && len(s.withheld) == 0
	s.reply.Unrecorded += len(e.Item) + itemBytes
	s.reply.HasState = s.reply.HasState || sent.isState()
	return known, nil
}

// itemBytes is about what an item takes beyond its text.
const itemBytes = 512
