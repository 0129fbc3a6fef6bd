package chat

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/merge-arbiter/arbiterd/internal/gateway/protocol"
)

const (
	lastData   = "[DONE]"
	maxChoices = 128 // as in the API
)

type stream struct {
	reply   protocol.Reply
	choices map[int]*streamedChoice
	ended   bool // by lastData
}

type streamedChoice struct {
	calls    []*streamedCall
	byIndex  map[int]*streamedCall
	function *streamedCall // the older function_call
	finished bool
}

type streamedCall struct {
	toolCall         // as its first piece gave it
	arguments, input strings.Builder
}

// NewStream implements protocol.Protocol.
func (Protocol) NewStream() protocol.Stream { return &stream{choices: map[int]*streamedChoice{}} }

func (s *stream) Add(event protocol.Event) (protocol.Kind, error) {
	if strings.TrimSpace(event.Data) == lastData {
		s.ended = true
		return protocol.Last, nil
	}
	chunk, err := protocol.ReadReply[completion]([]byte(event.Data))
	if err != nil {
		return 0, err
	}
	chunk.addTo(&s.reply)
	kind, calls := protocol.Quiet, false
	for _, choice := range chunk.Choices {
		if choice.Message.hasCalls() {
			return 0, errors.New("a chunk has a call outside its delta")
		}
		if choice.Index < 0 || choice.Index >= maxChoices {
			return 0, errors.New("a choice's index is out of range")
		}
		if s.choices[choice.Index] == nil {
			s.choices[choice.Index] = &streamedChoice{byIndex: map[int]*streamedCall{}}
		}
		if err := s.choices[choice.Index].add(&choice); err != nil {
			return 0, err
		}
		if choice.addTo(&s.reply, &choice.Delta) {
			kind = max(kind, protocol.Text)
		}
		if calls = calls || choice.Delta.hasCalls(); calls || choice.FinishReason != "" {
			kind = protocol.Withheld
		}
	}
	if calls && event.Name != "" && event.Name != "message" {
		return 0, errors.New("a call is in a named event, which some SDKs skip")
	}
	if protocol.IsSet(chunk.Error) {
		if calls {
			return 0, errors.New("a chunk has both an error and a call")
		}
		return protocol.Failure, nil
	}
	return kind, nil
}

var errOddlySplit = errors.New("a tool call is split across chunks in a way that SDKs put together differently")

func (c *streamedChoice) add(choice *choice) error {
	if !choice.Delta.hasCalls() {
		c.finished = c.finished || choice.FinishReason != ""
		return nil
	}
	if c.finished {
		return errors.New("a tool call goes on after the reply has finished")
	}
	c.finished = choice.FinishReason != ""
	for _, piece := range choice.Delta.ToolCalls {
		call, err := c.callOf(piece)
		if err != nil {
			return err
		}
		if err := call.add(piece); err != nil {
			return err
		}
	}
	if choice.Delta.FunctionCall == nil {
		return nil
	}
	piece := toolCall{Function: choice.Delta.FunctionCall}
	if c.function == nil {
		c.function = &streamedCall{toolCall: piece}
	}
	return c.function.add(piece)
}

// callOf finds or starts the call that a piece belongs to. SDKs match pieces by index, by id or by position,
// so all three must tell the same story.
func (c *streamedChoice) callOf(piece toolCall) (*streamedCall, error) {
	if piece.Index != nil && c.byIndex[*piece.Index] != nil {
		// Where the indexes have a gap, an earlier call's index can be a later call's position.
		call, last := c.byIndex[*piece.Index], c.calls[len(c.calls)-1]
		if call != last && *last.Index != len(c.calls)-1 {
			return nil, errOddlySplit
		}
		return call, nil
	}
	inOrder := piece.Index == nil || *piece.Index >= 0
	if len(c.calls) > 0 {
		last := c.calls[len(c.calls)-1].Index
		inOrder = last == nil && piece.Index == nil && piece.ID != "" || last != nil && piece.Index != nil && *piece.Index > *last
	}
	repeatsID := piece.ID != "" && slices.ContainsFunc(c.calls, func(other *streamedCall) bool { return other.ID == piece.ID })
	if !inOrder || repeatsID || len(c.calls) == maxCalls {
		return nil, errOddlySplit
	}
	call := &streamedCall{toolCall: piece}
	if c.calls = append(c.calls, call); piece.Index != nil {
		c.byIndex[*piece.Index] = call
	}
	return call, nil
}

// maxCalls keeps the search for a repeated id quick.
const maxCalls = 4096

// add takes a piece. Only the first may name the call: of a later name, some SDKs append it and some take it instead.
func (c *streamedCall) add(piece toolCall) error {
	repeats := func(later, first string) bool { return later == "" || later == first }
	first, later := cmp.Or(c.Function, c.Custom, &function{}), cmp.Or(piece.Function, piece.Custom, &function{})
	if piece.Function != nil && c.Function == nil || piece.Custom != nil && c.Custom == nil ||
		!repeats(later.Name, first.Name) || !repeats(piece.ID, c.ID) || !repeats(piece.Type, cmp.Or(c.Type, "function")) {
		return errOddlySplit
	}
	c.arguments.WriteString(string(later.Arguments))
	c.input.WriteString(string(later.Input))
	return nil
}

func (c *streamedCall) whole() toolCall {
	if f := cmp.Or(c.Function, c.Custom); f != nil {
		f.Arguments, f.Input = protocol.Arguments(c.arguments.String()), protocol.Arguments(c.input.String())
	}
	return c.toolCall
}

func (s *stream) Reply() (protocol.Reply, error) {
	reply := s.reply
	if len(s.choices) == 0 && !s.ended {
		return reply, protocol.ErrEndedEarly
	}
	for _, index := range slices.Sorted(maps.Keys(s.choices)) {
		choice := s.choices[index]
		if !choice.finished && !s.ended {
			return reply, protocol.ErrEndedEarly
		}
		var whole message
		for _, call := range choice.calls {
			whole.ToolCalls = append(whole.ToolCalls, call.whole())
		}
		if choice.function != nil {
			whole.FunctionCall = choice.function.whole().Function
		}
		calls, err := whole.calls()
		if err != nil {
			return reply, err
		}
		if reply.Calls = append(reply.Calls, calls...); !choice.finished {
			reply.Flaw = "it gave no reason for its end"
		}
	}
	if len(s.choices) > 1 {
		reply.Flaw = severalChoices
	}
	reply.Failed = len(s.choices) == 0
	return reply, nil
}

func (s *stream) Say(text string, begun bool) []protocol.Event {
	id, delta := protocol.NewID("chatcmpl-"), protocol.Object{"role": "assistant", "content": text}
	if begun {
		id, delta = s.reply.ID, protocol.Object{"content": "\n\n" + text}
	}
	words := envelope("chat.completion.chunk", id, s.reply.Model, protocol.Object{"delta": delta, "finish_reason": nil})
	end := envelope("chat.completion.chunk", id, s.reply.Model, protocol.Object{"delta": protocol.Object{}, "finish_reason": "stop"})
	end["usage"] = s.reply.Usage.Or("null")
	return []protocol.Event{{Data: string(protocol.Encode(words))}, {Data: string(protocol.Encode(end))}, {Data: lastData}}
}

// ErrorEvent implements protocol.Protocol.
func (p Protocol) ErrorEvent(problem protocol.Problem) protocol.Event {
	return protocol.Event{Data: string(p.ErrorBody(problem))}
}
