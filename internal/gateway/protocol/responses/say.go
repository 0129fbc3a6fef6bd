package responses

import (
	"time"

	"github.com/merge-arbiter/arbiterd/internal/gateway/protocol"
)

// Say implements protocol.Protocol.
func (Protocol) Say(inPlaceOf *protocol.Reply, text string) []byte {
	said := ownMessage(protocol.NewID("msg_"), "completed", textPart(text))
	return protocol.Encode(ownResponse(protocol.NewID("resp_"), "completed", inPlaceOf, said))
}

func ownResponse(id, status string, inPlaceOf *protocol.Reply, output ...any) protocol.Object {
	return protocol.Object{
		"id": id, "object": "response", "created_at": time.Now().Unix(), "status": status, "model": inPlaceOf.Model,
		"output": output, "error": nil, "incomplete_details": nil, "parallel_tool_calls": true, "tool_choice": "auto", "tools": []any{},
		"usage": inPlaceOf.Usage.Or(`{"input_tokens":0,"output_tokens":0,"total_tokens":0,` +
			`"input_tokens_details":{"cached_tokens":0,"cache_write_tokens":0},"output_tokens_details":{"reasoning_tokens":0}}`),
	}
}

func ownMessage(id, status string, content ...protocol.Object) protocol.Object {
	return protocol.Object{"type": "message", "id": id, "role": "assistant", "status": status, "content": content}
}

func textPart(text string) protocol.Object {
	return protocol.Object{"type": "output_text", "text": text, "annotations": []any{}}
}

// Pulse repeats that the response is in progress, until it has begun. Some SDKs would then drop the output so far.
func (s *stream) Pulse(begun bool) protocol.Event {
	if begun {
		return protocol.NamedEvent("keepalive", protocol.Object{"sequence_number": s.sequence})
	}
	return protocol.NamedEvent("response.in_progress", protocol.Object{
		"sequence_number": s.sequence, "response": ownResponse(s.reply.ID, "in_progress", s.reply),
	})
}

func (s *stream) Say(text string, begun bool) []protocol.Event {
	var events []protocol.Event
	var output []any
	inPlaceOf, id, sequence := s.reply, s.reply.ID, s.sequence
	add := func(name string, data protocol.Object) {
		sequence++
		data["sequence_number"] = sequence
		events = append(events, protocol.NamedEvent("response."+name, data))
	}
	if begun {
		for i := 0; i < len(s.items) && s.items[i].addedPassed; i++ {
			it := s.items[i]
			if output = append(output, it.raw); !it.donePassed {
				add("output_item.done", protocol.Object{"output_index": i, "item": it.raw})
			}
		}
		text = "\n\n" + text
	} else {
		id, sequence = protocol.NewID("resp_"), -1
		add("created", protocol.Object{"response": ownResponse(id, "in_progress", inPlaceOf)})
		events[0].Opens = true
	}
	itemID, index := protocol.NewID("msg_"), len(output)
	inPart := func(name string, value any) protocol.Object {
		return protocol.Object{"item_id": itemID, "output_index": index, "content_index": 0, "logprobs": []any{}, name: value}
	}
	said := ownMessage(itemID, "completed", textPart(text))
	add("output_item.added", protocol.Object{"output_index": index, "item": ownMessage(itemID, "in_progress")})
	add("content_part.added", inPart("part", textPart("")))
	add("output_text.delta", inPart("delta", text))
	add("output_text.done", inPart("text", text))
	add("content_part.done", inPart("part", textPart(text)))
	add("output_item.done", protocol.Object{"output_index": index, "item": said})
	add("completed", protocol.Object{"response": ownResponse(id, "completed", inPlaceOf, append(output, said)...)})
	return events
}

// ErrorEvent implements protocol.Protocol. The API's reference has the code and the message at the top, but the
// SDKs raise an error only for an event with an error object.
func (Protocol) ErrorEvent(problem *protocol.Problem) protocol.Event {
	return protocol.NamedEvent("error", protocol.Object{
		"code": problem.Code, "message": problem.Message, "param": nil, "sequence_number": 0, "error": problem.OpenAIObject(),
	})
}
