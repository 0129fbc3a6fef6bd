package scriptedmodel

import "time"

func chatEnvelope(s speech, kind string, choices ...object) object {
	return object{
		"id": s.id("chatcmpl-"), "object": kind, "created": time.Now().Unix(), "model": s.model, "choices": append([]object{}, choices...),
	}
}

func chatUsage(s speech) object {
	input, output := s.tokens()
	return object{"prompt_tokens": input, "completion_tokens": output, "total_tokens": input + output}
}

func finishReason(s speech) string {
	if s.Stop == Finished && len(s.Calls) > 0 {
		return "tool_calls"
	}
	return map[Stop]string{Finished: "stop", CutOff: "length", Filtered: "content_filter"}[s.Stop]
}

func chatCall(s speech, index int, arguments string) object {
	return object{"id": s.callID("call_", index), "type": "function", "function": object{"name": s.Calls[index].Name, "arguments": arguments}}
}

// chatOpening is a message before its text and calls. Reasoning is in OpenRouter's shape.
func chatOpening(s speech) object {
	opening := object{"role": "assistant", "content": nil, "refusal": nil}
	if s.Reasoning != "" {
		opening["reasoning_details"] = []object{{"type": "reasoning.text", "text": s.Reasoning, "signature": s.partID("sig_", 0)}}
	}
	return opening
}

func chatCompletion(s speech) object {
	said := chatOpening(s)
	if s.Text != "" {
		said["content"] = s.Text
	}
	var calls []object
	for i, call := range s.Calls {
		calls = append(calls, chatCall(s, i, call.Arguments))
		said["tool_calls"] = calls
	}
	whole := chatEnvelope(s, "chat.completion", object{"index": 0, "message": said, "finish_reason": finishReason(s), "logprobs": nil})
	whole["usage"] = chatUsage(s)
	return whole
}

func chatEvents(s speech) []event {
	var events []event
	add := func(delta object, finish any) {
		events = append(events, event{data: chatEnvelope(s, "chat.completion.chunk", object{"index": 0, "delta": delta, "finish_reason": finish})})
	}
	add(chatOpening(s), nil)
	for _, piece := range pieces(s.Text) {
		add(object{"content": piece}, nil)
	}
	events = append(events, event{})
	for i, call := range s.Calls {
		start := chatCall(s, i, "")
		start["index"] = i
		add(object{"tool_calls": []object{start}}, nil)
		for _, piece := range pieces(call.Arguments) {
			add(object{"tool_calls": []object{{"index": i, "function": object{"arguments": piece}}}}, nil)
		}
	}
	add(object{}, finishReason(s))
	usage := chatEnvelope(s, "chat.completion.chunk")
	usage["usage"] = chatUsage(s)
	return append(events, event{data: usage}, event{data: "[DONE]"})
}
