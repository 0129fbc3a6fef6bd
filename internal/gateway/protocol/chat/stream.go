package chat

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/merge-arbiter/arbiterd/internal/gateway/protocol"
)

const (
	lastData   = "[DONE]"
	maxChoices = 128 // as in the API
)

// stream takes the pieces of calls out of the chunks. It writes each call whole, just before the reply's end.
type stream struct {
	reply   *protocol.Reply
	choices map[int]*streamedChoice
	// firstCall is the first chunk with a call. The calls are written into copies of it.
	firstCall protocol.Event
	// ending is the events from the first reason to finish on.
	ending []protocol.Event
	ended  bool // by lastData
}

type streamedChoice struct {
	calls, function callList // the second for the older function_call
	finished        bool
}

// NewStream implements protocol.Protocol.
func (Protocol) NewStream(into *protocol.Reply) protocol.Stream {
	return &stream{reply: into, choices: map[int]*streamedChoice{}}
}

func (s *stream) Add(event protocol.Event) (protocol.Kind, error) {
	if strings.TrimSpace(event.Data) == lastData {
		s.ended, s.ending = true, append(s.ending, event)
		return protocol.Last, nil
	}
	chunk, err := protocol.ReadReply[completion[callMembers, message]]([]byte(event.Data))
	if err != nil {
		return 0, err
	}
	chunk.addTo(s.reply)
	said := s.reply.Words.Characters
	var hasMembers, hasCalls, hasMore, finishes bool
	for i := range chunk.Choices {
		choice, delta := &chunk.Choices[i], &chunk.Choices[i].Delta
		hasMembers = hasMembers || len(delta.ToolCalls) > 0 || delta.FunctionCall != nil
		hasCalls, finishes = hasCalls || delta.hasCalls(), finishes || choice.FinishReason != ""
		choice.addTo(s.reply, delta)
		hasMore = hasMore || delta.hasState()
		if err := s.addChoice(choice); err != nil {
			return 0, err
		}
	}
	switch {
	case hasCalls && event.Name != "" && event.Name != "message":
		return 0, errors.New("a call is in a named event, which some SDKs skip")
	case hasCalls && s.firstCall.Data == "":
		s.firstCall, hasMore = event, true
	}
	// A chunk goes on without its pieces, unless it has nothing more. The first one with a call may have the role.
	hasMore = hasMore || !hasCalls || finishes || s.reply.Words.Characters > said || protocol.IsSet(chunk.Usage)
	if hasMembers && hasMore {
		event.Data = string(editChoices([]byte(event.Data), "delta", func(int) protocol.Object { return new(callMembers).changes() }))
	}
	switch {
	case !protocol.IsEmpty(chunk.Error) && hasCalls:
		return 0, protocol.ErrEndedEarly
	case !protocol.IsEmpty(chunk.Error):
		return protocol.Failure, nil
	case !hasMore:
	case finishes || len(s.ending) > 0:
		s.ending, s.reply.Unrecorded = append(s.ending, event), s.reply.Unrecorded+len(event.Data)
	default:
		s.reply.Recording.Add(event)
	}
	if hasCalls || finishes {
		return protocol.Withheld, nil
	} else if len(chunk.Choices) == 0 {
		return protocol.Idle, nil
	}
	return protocol.Passable, nil
}

func (s *stream) addChoice(choice *choice[callMembers, message]) error {
	switch {
	case choice.Message.hasCalls():
		return errors.New("a chunk has a call outside its delta")
	case choice.Index < 0 || choice.Index >= maxChoices:
		return errors.New("a choice's index is out of range")
	case s.choices[choice.Index] == nil:
		s.choices[choice.Index] = &streamedChoice{}
	}
	c, delta := s.choices[choice.Index], &choice.Delta
	c.finished = c.finished || choice.FinishReason != ""
	delta.tidy()
	for _, piece := range delta.ToolCalls {
		if err := c.calls.add(piece, &s.reply.Unrecorded); err != nil {
			return err
		}
	}
	if delta.FunctionCall != nil {
		return c.function.add(toolCall{Function: delta.FunctionCall}, &s.reply.Unrecorded)
	}
	return nil
}

func (s *stream) End() error {
	if len(s.choices) == 0 && !s.ended {
		return protocol.ErrEndedEarly
	}
	for _, index := range slices.Sorted(maps.Keys(s.choices)) {
		choice := s.choices[index]
		if !choice.finished && !s.ended {
			return protocol.ErrEndedEarly
		}
		if err := s.writeCalls(index, choice); err != nil {
			return err
		}
		if !choice.finished {
			s.reply.Flaw = protocol.NoReasonToEnd
		}
	}
	if len(s.choices) > 1 {
		s.reply.Flaw = severalChoices
	}
	s.reply.Failed = s.reply.Failed || len(s.choices) == 0
	s.reply.Recording.Add(s.ending...)
	return nil
}

func (s *stream) writeCalls(index int, choice *streamedChoice) error {
	whole := callMembers{ToolCalls: choice.calls.whole()}
	if len(choice.function) > 1 {
		return errOddlySplit
	} else if len(choice.function) == 1 {
		whole.FunctionCall = choice.function.whole()[0].Function
	}
	calls, err := whole.calls()
	if err != nil {
		return err
	}
	s.reply.Calls = append(s.reply.Calls, calls...)
	write := func(one callMembers) {
		s.reply.Recording.Add(s.firstCall.Edited(protocol.Object{"usage": nil, "choices": []protocol.Object{
			{"index": index, "delta": protocol.Edit(nil, one.changes()), "finish_reason": nil},
		}}))
	}
	// Each call has a chunk of its own, because some clients read only the first call of a chunk.
	for one := range slices.Chunk(whole.ToolCalls, 1) {
		write(callMembers{ToolCalls: one})
	}
	if whole.FunctionCall != nil {
		write(callMembers{FunctionCall: whole.FunctionCall})
	}
	return nil
}

func (s *stream) chunk(id string, delta protocol.Object, finishReason any) protocol.Object {
	return envelope("chat.completion.chunk", id, s.reply.Model, protocol.Object{"delta": delta, "finish_reason": finishReason})
}

// Pulse has no id until the reply has begun. Some SDKs ignore each chunk whose id is not the first that they saw.
func (s *stream) Pulse(begun bool) protocol.Event {
	id := ""
	if begun {
		id = s.reply.ID
	}
	// Every stream needs one, and a map would take ten times as long to encode.
	return protocol.Event{Data: fmt.Sprintf(
		`{"id":%s,"object":"chat.completion.chunk","created":%d,"model":%s,"choices":[{"index":0,"delta":{},"finish_reason":null}]}`,
		protocol.Encode(id), time.Now().Unix(), protocol.Encode(s.reply.Model))}
}

func (s *stream) Say(text string, begun bool) []protocol.Event {
	id, delta := protocol.NewID("chatcmpl-"), protocol.Object{"role": "assistant", "content": text}
	if begun {
		id, delta = s.reply.ID, protocol.Object{"content": "\n\n" + text}
	}
	words, end := s.chunk(id, delta, nil), s.chunk(id, protocol.Object{}, "stop")
	end["usage"] = s.reply.Usage.Or("null")
	return []protocol.Event{{Data: string(protocol.Encode(words))}, {Data: string(protocol.Encode(end))}, {Data: lastData}}
}

// ErrorEvent implements protocol.Protocol.
func (p Protocol) ErrorEvent(problem *protocol.Problem) protocol.Event {
	return protocol.Event{Data: string(p.ErrorBody(problem))}
}
