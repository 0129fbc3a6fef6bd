package messages

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/merge-arbiter/arbiterd/internal/gateway/protocol"
)

type event struct {
	Type         string         `json:"type"`
	Message      *message       `json:"message"`
	Index        *int           `json:"index"`
	ContentBlock jsontext.Value `json:"content_block"`
	Incomplete   bool           `json:"incomplete"`
	Usage        jsontext.Value `json:"usage"`
	Delta        struct {
		Type        string             `json:"type"`
		Text        protocol.Loose     `json:"text"`
		Thinking    protocol.Loose     `json:"thinking"`
		PartialJSON protocol.Arguments `json:"partial_json"`
		StopReason  protocol.Loose     `json:"stop_reason"`
		Content     jsontext.Value     `json:"content"`
	} `json:"delta"`
}

// stream writes each call whole when its block stops. It gives each block its place as its index, because some SDKs
// go by the one and some by the other.
type stream struct {
	reply *protocol.Reply
	// open has the blocks that have not stopped, by the index that the provider gave them.
	open map[int]*streamedBlock
	// places counts the blocks that have been written.
	places int
	ids    protocol.IDs
	// isWhole is true if the event that starts the message has its reason to stop too.
	started, isWhole, stopped bool
	// passed is nil until an event is withheld, and then says where the events before it ended.
	passed *position
}

type position struct {
	places int
	open   []int
}

type streamedBlock struct {
	block
	start protocol.Event
	raw   jsontext.Value
	place int // unless it is a call, which has none until it is written
	input strings.Builder
}

// NewStream implements protocol.Protocol.
func (Protocol) NewStream(into *protocol.Reply) protocol.Stream {
	return &stream{reply: into, open: map[int]*streamedBlock{}, ids: protocol.IDs{}}
}

// maxOpenBlocks is far above the one block that providers have open at a time.
const maxOpenBlocks = 1024

var errOutOfOrder = errors.New("its events come in an order that SDKs put together differently")

func (s *stream) Add(raw protocol.Event) (protocol.Kind, error) {
	e, err := protocol.ReadReply[event]([]byte(raw.Data))
	if err != nil {
		return 0, err
	}
	if err := raw.CheckName(e.Type); err != nil || strings.ContainsAny(e.Type, "\r\n") {
		return 0, cmp.Or(err, errOutOfOrder)
	}
	raw.Name = e.Type // Some SDKs skip an event that has no name.
	switch e.Type {
	case "error":
		return protocol.Failure, nil
	case "message_start":
		err = s.start(raw, e.Message)
	case "content_block_start":
		err = s.startBlock(raw, e)
	case "content_block_delta", "content_block_stop":
		err = s.continueBlock(raw, e)
	case "message_delta":
		err = s.stop(raw, e)
	case "ping":
		s.reply.Recording.Add(protocol.NamedEvent(e.Type, protocol.Object{}))
		return protocol.Idle, nil
	case "message_stop":
		if s.started && !s.stopped && !s.isWhole {
			s.reply.Flaw = protocol.NoReasonToEnd
		}
		s.stopped = s.started
		err = s.writeOpenCalls()
		s.reply.Recording.Add(raw)
		return protocol.Last, err
	default:
		if s.reply.Recording.Add(raw); e.Message != nil || protocol.IsSet(e.ContentBlock) || e.Delta.PartialJSON != "" {
			err = errors.New("an event of an unknown type carries content")
		}
	}
	if s.passed != nil {
		return protocol.Withheld, err
	}
	return protocol.Passable, err
}

func (s *stream) withhold() {
	if s.passed == nil {
		s.passed = &position{places: s.places}
		for _, b := range s.open {
			s.passed.open = append(s.passed.open, b.place)
		}
		slices.Sort(s.passed.open)
	}
}

func (s *stream) start(raw protocol.Event, m *message) error {
	if s.started || m == nil {
		return errOutOfOrder
	}
	if m.addTo(s.reply); len(s.reply.Calls) > 0 {
		s.withhold()
	}
	s.started, s.isWhole, s.places = true, m.StopReason != "" && len(m.Content) > 0, len(m.Content)
	s.reply.Recording.Add(raw)
	return nil
}

func (s *stream) startBlock(raw protocol.Event, e *event) error {
	if !s.started || s.stopped || e.Index == nil || s.open[*e.Index] != nil || len(s.open) == maxOpenBlocks {
		return errOutOfOrder
	}
	started, err := protocol.ReadReply[block](e.ContentBlock)
	if err != nil {
		return err
	}
	if started.mayBeCall() {
		s.withhold()
	}
	b := &streamedBlock{block: *started, place: s.places}
	if s.open[*e.Index] = b; b.Type == "tool_use" {
		b.start, b.raw, s.reply.Unrecorded = raw, e.ContentBlock, s.reply.Unrecorded+len(raw.Data)
		return nil
	}
	s.places++
	b.addTo(s.reply)
	s.write(raw, e, b)
	return nil
}

func (s *stream) write(raw protocol.Event, e *event, b *streamedBlock) {
	if *e.Index != b.place {
		raw = raw.Edited(protocol.Object{"index": b.place})
	}
	s.reply.Recording.Add(raw)
}

func (s *stream) continueBlock(raw protocol.Event, e *event) error {
	stops := e.Type == "content_block_stop"
	if e.Index == nil || s.open[*e.Index] == nil {
		if stops && !e.Incomplete {
			return nil // Some servers stop a block twice.
		}
		return errOutOfOrder
	}
	b := s.open[*e.Index]
	if stops {
		delete(s.open, *e.Index)
	}
	switch {
	case b.Type == "tool_use" && !stops:
		b.input.WriteString(string(e.Delta.PartialJSON))
		s.reply.Unrecorded += len(e.Delta.PartialJSON)
		return nil
	case b.Type == "tool_use" && e.Incomplete:
		return nil // It is no call. It is left out, because an older SDK would take it for one.
	case b.Type == "tool_use":
		return s.writeCall(b, true)
	case e.Delta.Type == "input_json_delta" && !b.mayBeCall() && !strings.HasSuffix(b.Type, "_tool_use"):
		return errors.New("it has arguments for a block that is no call")
	case stops && e.Incomplete:
		// The block is taken back, and the next one gets its place.
		if s.places--; b.place != s.places {
			return errOutOfOrder
		}
	}
	s.reply.Words.AddReasoning(e.Delta.Thinking)
	s.reply.Words.AddText(e.Delta.Text)
	s.write(raw, e, b)
	return nil
}

func (s *stream) writeCall(b *streamedBlock, stops bool) error {
	preset, pieced := protocol.ArgumentsOf(b.Input).OrNone(), strings.TrimSpace(b.input.String())
	if pieced != "" && strings.Join(strings.Fields(preset), "") != "{}" && !protocol.SameArguments(preset, pieced) {
		return errors.New("a call has some arguments at its start and others in its deltas")
	}
	b.ID, b.Input = s.ids.Fresh(b.ID), jsontext.Value(cmp.Or(pieced, preset))
	b.addTo(s.reply)
	s.reply.Recording.Add(
		b.start.Edited(protocol.Object{"index": s.places, "content_block": protocol.Edit(b.raw, protocol.Object{"id": b.ID, "input": protocol.Object{}})}),
		protocol.NamedEvent("content_block_delta", protocol.Object{
			"index": s.places, "delta": protocol.Object{"type": "input_json_delta", "partial_json": string(b.Input)},
		}))
	if stops {
		s.reply.Recording.Add(stopBlock(s.places))
	}
	s.places++
	return nil
}

func stopBlock(place int) protocol.Event {
	return protocol.NamedEvent("content_block_stop", protocol.Object{"index": place})
}

func (s *stream) stop(raw protocol.Event, e *event) error {
	if !s.started || protocol.IsSet(e.Delta.Content) {
		return errOutOfOrder
	}
	s.withhold()
	s.stopped = s.stopped || e.Delta.StopReason != ""
	s.reply.StoppedFor(string(e.Delta.StopReason))
	if err := s.writeOpenCalls(); err != nil {
		return err
	}
	// These counts replace the earlier ones of the same names.
	var earlier, later map[string]jsontext.Value
	if json.Unmarshal(s.reply.Usage.Or("{}"), &earlier) == nil && json.Unmarshal(e.Usage, &later) == nil {
		maps.DeleteFunc(later, func(_ string, count jsontext.Value) bool { return !protocol.IsSet(count) })
		maps.Copy(earlier, later)
		s.reply.Usage = protocol.Encode(earlier)
	}
	s.reply.Recording.Add(raw)
	return nil
}

// writeOpenCalls is for servers that never stop their blocks. A call that was cut off stays open, as it came.
func (s *stream) writeOpenCalls() error {
	for _, index := range slices.Sorted(maps.Keys(s.open)) {
		if b := s.open[index]; s.stopped && b.Type == "tool_use" {
			delete(s.open, index)
			if err := s.writeCall(b, s.reply.Flaw == ""); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *stream) End() error {
	if !s.stopped {
		return protocol.ErrEndedEarly
	}
	return nil
}

func (*stream) Pulse(bool) protocol.Event { return protocol.NamedEvent("ping", protocol.Object{}) }

func (s *stream) Say(text string, begun bool) []protocol.Event {
	var events []protocol.Event
	add := func(name string, data protocol.Object) { events = append(events, protocol.NamedEvent(name, data)) }
	next := 0
	if begun {
		s.withhold()
		for _, place := range s.passed.open {
			events = append(events, stopBlock(place))
		}
		next, text = s.passed.places, "\n\n"+text
	} else {
		add("message_start", protocol.Object{"message": ownMessage(s.reply, nil)})
	}
	add("content_block_start", protocol.Object{"index": next, "content_block": textBlock("")})
	add("content_block_delta", protocol.Object{"index": next, "delta": protocol.Object{"type": "text_delta", "text": text}})
	events = append(events, stopBlock(next))
	add("message_delta", protocol.Object{
		"delta": protocol.Object{"stop_reason": "end_turn", "stop_sequence": nil}, "usage": s.reply.Usage.Or(noUsage),
	})
	add("message_stop", protocol.Object{})
	return events
}
