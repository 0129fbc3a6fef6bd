package scriptedmodel

import "encoding/json"

func stopReason(s speech) string {
	if s.Stop == Finished && len(s.Calls) > 0 {
		return "tool_use"
	}
	return map[Stop]string{Finished: "end_turn", CutOff: "max_tokens", Filtered: "refusal"}[s.Stop]
}

func toolUse(s speech, index int, input string) object {
	return object{"type": "tool_use", "id": s.callID("toolu_", index), "name": s.Calls[index].Name, "input": json.RawMessage(input)}
}

func messageEnvelope(s speech, content []object, stop any) object {
	input, output := s.tokens()
	return object{
		"id": s.id("msg_"), "type": "message", "role": "assistant", "model": s.model, "content": content,
		"stop_reason": stop, "stop_sequence": nil, "usage": object{"input_tokens": input, "output_tokens": output},
	}
}

func message(s speech) object {
	content := []object{}
	if s.Reasoning != "" {
		content = append(content, object{"type": "thinking", "thinking": s.Reasoning, "signature": s.partID("sig_", 0)})
	}
	if s.Text != "" {
		content = append(content, object{"type": "text", "text": s.Text})
	}
	for i, call := range s.Calls {
		content = append(content, toolUse(s, i, call.Arguments))
	}
	return messageEnvelope(s, content, stopReason(s))
}

func messageEvents(s speech) []event {
	events := []event{named("message_start", object{"message": messageEnvelope(s, []object{}, nil)}), named("ping", object{})}
	index := 0
	block := func(start object, kind, field, text string, more ...object) {
		events = append(events, named("content_block_start", object{"index": index, "content_block": start}))
		var deltas []object
		for _, piece := range pieces(text) {
			deltas = append(deltas, object{"type": kind, field: piece})
		}
		for _, delta := range append(deltas, more...) {
			events = append(events, named("content_block_delta", object{"index": index, "delta": delta}))
		}
		events = append(events, named("content_block_stop", object{"index": index}))
		index++
	}
	if s.Reasoning != "" {
		block(object{"type": "thinking", "thinking": "", "signature": ""}, "thinking_delta", "thinking", s.Reasoning,
			object{"type": "signature_delta", "signature": s.partID("sig_", 0)})
	}
	if s.Text != "" {
		block(object{"type": "text", "text": ""}, "text_delta", "text", s.Text)
	}
	events = append(events, event{})
	for i, call := range s.Calls {
		block(toolUse(s, i, "{}"), "input_json_delta", "partial_json", call.Arguments)
	}
	_, output := s.tokens()
	return append(events,
		named("message_delta", object{"delta": object{"stop_reason": stopReason(s), "stop_sequence": nil}, "usage": object{"output_tokens": output}}),
		named("message_stop", object{}))
}
