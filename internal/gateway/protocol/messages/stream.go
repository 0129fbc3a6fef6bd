package messages

import (
	"cmp"
	"errors"
	"maps"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/merge-arbiter/arbiterd/internal/gateway/protocol"
)

type event struct {
	Type         string         `json:"type"`
	Message      *message       `json:"message"`
	Index        *int           `json:"index"`
	ContentBlock *block         `json:"content_block"`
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

type stream struct {
	reply            protocol.Reply
	blocks           []*streamedBlock
	started, stopped bool
	named            bool
	withholding      bool
}

type streamedBlock struct {
	block
	input   strings.Builder
	stopped bool
	// These say which of its events came before the first that was withheld.
	startPassed, stopPassed bool
}

// NewStream implements protocol.Protocol.
func (Protocol) NewStream() protocol.Stream { return &stream{} }

var errOutOfOrder = errors.New("its events come in an order that SDKs put together differently")

func (s *stream) Add(raw protocol.Event) (protocol.Kind, error) {
	e, err := protocol.ReadReply[event]([]byte(raw.Data))
	if err != nil {
		return 0, err
	}
	if err := raw.CheckName(e.Type); err != nil {
		return 0, err
	}
	// Some SDKs skip an event that has no name, and would put a call together from the rest.
	if s.started && s.named != (raw.Name != "") && e.Type != "ping" && e.Type != "error" {
		return 0, errors.New("some of its events have a name and some have none")
	}
	before := s.reply.Words.Characters
	switch e.Type {
	case "error":
		return protocol.Failure, nil
	case "message_start":
		s.named, err = raw.Name != "", s.start(e.Message)
	case "content_block_start":
		err = s.startBlock(e.Index, e.ContentBlock)
	case "content_block_delta", "content_block_stop":
		err = s.continueBlock(e)
	case "message_delta":
		err = s.stop(e)
	case "message_stop":
		return protocol.Last, nil
	default:
		if e.Message != nil || e.ContentBlock != nil || e.Delta.PartialJSON != "" {
			err = errors.New("an event of an unknown type carries content")
		}
	}
	switch {
	case s.withholding:
		return protocol.Withheld, err
	case s.reply.Words.Characters > before:
		return protocol.Text, err
	}
	return protocol.Quiet, err
}

func (s *stream) start(m *message) error {
	if s.started || m == nil {
		return errOutOfOrder
	}
	s.started, s.reply = true, m.header()
	for i := range m.Content {
		if err := s.startBlock(&i, &m.Content[i]); err != nil {
			return err
		}
		s.blocks[i].stopped, s.blocks[i].stopPassed = true, true
	}
	return nil
}

// startBlock wants each index in turn, as some SDKs go by a block's position instead.
func (s *stream) startBlock(index *int, b *block) error {
	if !s.started || s.stopped || b == nil || index == nil || *index != len(s.blocks) {
		return errOutOfOrder
	}
	b.addTo(&s.reply)
	s.withholding = s.withholding || b.mayBeCall()
	s.blocks = append(s.blocks, &streamedBlock{block: *b, startPassed: !s.withholding})
	return nil
}

func (s *stream) continueBlock(e *event) error {
	if e.Index == nil || *e.Index < 0 || *e.Index >= len(s.blocks) || s.blocks[*e.Index].stopped {
		return errOutOfOrder
	}
	b := s.blocks[*e.Index]
	switch {
	case e.Type == "content_block_stop":
		b.stopped, b.stopPassed = true, !s.withholding
	case e.Delta.Type != "input_json_delta":
		s.reply.Words.Add(e.Delta.Thinking + e.Delta.Text)
	case b.mayBeCall():
		b.input.WriteString(string(e.Delta.PartialJSON))
	case !strings.HasSuffix(b.Type, "_tool_use"):
		return errors.New("it has arguments for a block that is no call")
	}
	return nil
}

func (s *stream) stop(e *event) error {
	if !s.started || protocol.IsSet(e.Delta.Content) {
		return errOutOfOrder
	}
	s.withholding, s.stopped = true, s.stopped || e.Delta.StopReason != ""
	s.reply.StoppedFor(string(e.Delta.StopReason))
	// These counts replace the earlier ones of the same names.
	var earlier, later map[string]jsontext.Value
	if json.Unmarshal(s.reply.Usage.Or("{}"), &earlier) == nil && json.Unmarshal(e.Usage, &later) == nil {
		maps.DeleteFunc(later, func(_ string, count jsontext.Value) bool { return !protocol.IsSet(count) })
		maps.Copy(earlier, later)
		s.reply.Usage = protocol.Encode(earlier)
	}
	return nil
}

func (s *stream) Reply() (protocol.Reply, error) {
	reply := s.reply
	if !s.stopped {
		return reply, protocol.ErrEndedEarly
	}
	for _, b := range s.blocks {
		if !b.mayBeCall() {
			continue
		}
		call := b.call()
		if b.input.Len() > 0 {
			if preset := strings.Join(strings.Fields(call.Arguments), ""); preset != "" && preset != "{}" {
				return reply, errors.New("a call has arguments both at its start and in its deltas")
			}
			call.Arguments = b.input.String()
		}
		if reply.Calls = append(reply.Calls, call); !b.stopped {
			reply.Flaw = cmp.Or(reply.Flaw, "a call was left open")
		}
	}
	return reply, nil
}

func (s *stream) Say(text string, begun bool) []protocol.Event {
	var events []protocol.Event
	add := func(name string, data protocol.Object) { events = append(events, protocol.NamedEvent(name, data)) }
	next := 0
	if begun {
		for ; next < len(s.blocks) && s.blocks[next].startPassed; next++ {
			if !s.blocks[next].stopPassed {
				add("content_block_stop", protocol.Object{"index": next})
			}
		}
		text = "\n\n" + text
	} else {
		add("message_start", protocol.Object{"message": ownMessage(s.reply, nil)})
	}
	add("content_block_start", protocol.Object{"index": next, "content_block": textBlock("")})
	add("content_block_delta", protocol.Object{"index": next, "delta": protocol.Object{"type": "text_delta", "text": text}})
	add("content_block_stop", protocol.Object{"index": next})
	add("message_delta", protocol.Object{
		"delta": protocol.Object{"stop_reason": "end_turn", "stop_sequence": nil}, "usage": s.reply.Usage.Or(noUsage),
	})
	add("message_stop", protocol.Object{})
	return events
}
