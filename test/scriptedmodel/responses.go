package scriptedmodel

import (
	"maps"
	"time"
)

func outputText(text string) object {
	return object{"type": "output_text", "text": text, "annotations": []any{}, "logprobs": []any{}}
}

func outputItems(s speech) []object {
	items := []object{}
	if s.Reasoning != "" {
		items = append(items, object{
			"type": "reasoning", "id": s.partID("rs_", 0), "encrypted_content": s.partID("sig_", 0),
			"summary": []object{{"type": "summary_text", "text": s.Reasoning}},
		})
	}
	if s.Text != "" {
		items = append(items, object{
			"type": "message", "id": s.partID("msg_", 0), "role": "assistant", "status": "completed", "content": []object{outputText(s.Text)},
		})
	}
	for i, call := range s.Calls {
		items = append(items, object{
			"type": "function_call", "id": s.partID("fc_", i), "call_id": s.callID("call_", i), "status": "completed",
			"name": call.Name, "arguments": call.Arguments,
		})
	}
	return items
}

func response(s speech) object {
	input, output := s.tokens()
	whole := object{
		"id": s.id("resp_"), "object": "response", "created_at": time.Now().Unix(), "model": s.model, "status": "completed",
		"output": outputItems(s), "error": nil, "incomplete_details": nil, "parallel_tool_calls": true, "tool_choice": "auto", "tools": []any{},
		"usage": object{
			"input_tokens": input, "output_tokens": output, "total_tokens": input + output,
			"input_tokens_details": object{"cached_tokens": 0}, "output_tokens_details": object{"reasoning_tokens": 0},
		},
	}
	if reason := map[Stop]string{CutOff: "max_output_tokens", Filtered: "content_filter"}[s.Stop]; reason != "" {
		whole["status"], whole["incomplete_details"] = "incomplete", object{"reason": reason}
	}
	return whole
}

// with returns a copy of an object that has other members too.
func with(base, more object) object {
	joined := maps.Clone(base)
	maps.Copy(joined, more)
	return joined
}

func responseEvents(s speech) []event {
	var events []event
	sequence := 0
	add := func(name string, data object) {
		events = append(events, named("response."+name, with(data, object{"sequence_number": sequence})))
		sequence++
	}
	whole, items := response(s), outputItems(s)
	begun := object{"response": with(whole, object{"status": "in_progress", "output": []any{}, "usage": nil, "incomplete_details": nil})}
	add("created", begun)
	add("in_progress", begun)
	firstCall := len(items) - len(s.Calls)
	for i, item := range items {
		if i == firstCall {
			events = append(events, event{})
		}
		addItem(add, i, item, s.Text)
	}
	if len(s.Calls) == 0 {
		events = append(events, event{})
	}
	add(whole["status"].(string), object{"response": whole})
	return events
}

func addItem(add func(string, object), index int, item object, text string) {
	in := object{"output_index": index, "item_id": item["id"]}
	begin := func(empty object) { add("output_item.added", object{"output_index": index, "item": with(item, empty)}) }
	switch item["type"] {
	case "reasoning":
		begin(object{"summary": []any{}})
	case "message":
		begin(object{"status": "in_progress", "content": []any{}})
		in["content_index"] = 0
		add("content_part.added", with(in, object{"part": outputText("")}))
		for _, piece := range pieces(text) {
			add("output_text.delta", with(in, object{"delta": piece, "logprobs": []any{}}))
		}
		add("output_text.done", with(in, object{"text": text, "logprobs": []any{}}))
		add("content_part.done", with(in, object{"part": outputText(text)}))
	case "function_call":
		begin(object{"status": "in_progress", "arguments": ""})
		for _, piece := range pieces(item["arguments"].(string)) {
			add("function_call_arguments.delta", with(in, object{"delta": piece}))
		}
		add("function_call_arguments.done", with(in, object{"name": item["name"], "arguments": item["arguments"]}))
	}
	add("output_item.done", object{"output_index": index, "item": item})
}
