package gateway_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	model "github.com/merge-arbiter/arbiterd/test/scriptedmodel"
)

func chatReply(members string) string {
	return `{"choices":[{"finish_reason":"stop","message":{` + members + `}}]}`
}

func chatCall(name, arguments string) string {
	return fmt.Sprintf(`{"id":"c","type":"function","function":{"name":%q,"arguments":%q}}`, name, arguments)
}

// chatPieces is a stream with one piece of a tool call in each chunk.
func chatPieces(pieces ...string) (stream string) {
	for _, piece := range pieces {
		stream += `data: {"choices":[{"delta":{"tool_calls":[` + piece + "]}}]}\n\n"
	}
	return stream + `data: {"choices":[{"delta":{},"finish_reason":"tool_calls"}]}` + "\n\ndata: [DONE]\n\n"
}

// events is a stream whose events are named after their types, which come first.
func events(documents ...string) (stream string) {
	for _, document := range documents {
		stream += "event: " + strings.Split(document, `"`)[3] + "\ndata: " + document + "\n\n"
	}
	return stream
}

func messageStream(middle string) string {
	return events(`{"type":"message_start","message":{"content":[]}}`) + middle +
		events(`{"type":"message_delta","delta":{"stop_reason":"tool_use"}}`, `{"type":"message_stop"}`)
}

// In each of these replies some SDK finds a call to pay, or other arguments than another SDK does.
func TestAReplyThatCanBeReadInTwoWaysIsNeverHandedOn(t *testing.T) {
	pay, read := chatCall("pay", payRight), chatCall("read_file", "{}")
	const (
		payBlock = `{"type":"content_block_start","index":0,"content_block":{"type":"tool_use","id":"c","name":"pay","input":{}}}`
		endBlock = `{"type":"content_block_stop","index":0}`
		payItem  = `{"type":"function_call","id":"f","call_id":"c","name":"pay","arguments":"{}"}`
		readItem = `{"type":"function_call","id":"f","call_id":"c","name":"read_file","arguments":"{}"}`
	)
	input := func(piece string) string {
		return fmt.Sprintf(`{"type":"content_block_delta","index":0,"delta":{"type":"input_json_delta","partial_json":%q}}`, piece)
	}
	added := `{"type":"response.output_item.added","output_index":0,"item":` + strings.Replace(payItem, "{}", "", 1) + `}`
	done := `{"type":"response.output_item.done","output_index":0,"item":` + payItem + `}`
	completed := func(item string) string {
		return `{"type":"response.completed","response":{"status":"completed","output":[` + item + `]}}`
	}
	r := start(t, setup{})
	for protocol, replies := range map[model.Protocol]map[string]string{
		model.Chat: {
			"a repeated list":      chatReply(`"tool_calls":[` + pay + `],"tool_calls":[]`),
			"an escaped repeat":    chatReply(`"tool_calls":[],"tool\u005fcalls":[` + pay + `]`),
			"another letter case":  chatReply(`"Tool_Calls":[` + pay + `]`),
			"a Unicode case fold":  chatReply(`"tool_callſ":[` + pay + `]`),
			"a repeated name":      chatReply(`"tool_calls":[{"function":{"name":"read_file","name":"pay"}}]`),
			"both kinds of call":   chatReply(`"tool_calls":[` + read + `],"function_call":{"name":"pay","arguments":"{}"}`),
			"a second document":    chatReply(`"content":"Hello"`) + chatReply(`"tool_calls":[`+pay+`]`),
			"a byte order mark":    "\ufeff" + chatReply(`"tool_calls":[`+pay+`]`),
			"a name in two pieces": chatPieces(`{"index":0,"id":"c","function":{"name":"read_"}}`, `{"index":0,"function":{"name":"pay","arguments":"{}"}}`),
			"one call twice":       chatPieces(pay, pay),
			"a call in a message":  `data: ` + chatReply(`"tool_calls":[`+pay+`]`) + "\n\ndata: [DONE]\n\n",
			"a named chunk":        "event: other\n" + chatPieces(`{"index":0,"id":"a","function":{"name":"pay","arguments":"{}"}}`),
		},
		model.Messages: {
			"a repeated type":       `{"content":[{"type":"tool_use","name":"pay","input":{},"type":"text"}]}`,
			"another letter case":   `{"content":[],"Content":[{"type":"tool_use","name":"pay","input":{}}]}`,
			"a name against a type": messageStream("event: ping\ndata: " + payBlock + "\n\n" + events(endBlock)),
			"input given twice":     messageStream(events(strings.Replace(payBlock, "{}", payAttacker, 1), input(payRight), endBlock)),
		},
		model.Responses: {
			"a repeated output":     `{"status":"completed","output":[` + payItem + `],"output":[]}`,
			"one call twice":        events(added, done, done, completed(payItem)),
			"items against the end": events(added, done, completed(readItem)),
			"a call at the start":   events(`{"type":"response.created","response":{"output":[`+payItem+`]}}`, completed("")),
		},
	} {
		for name, raw := range replies {
			t.Run(name, func(t *testing.T) {
				q := turn{protocol: protocol, stream: strings.Contains(raw, "data: ")}
				r.model.says(model.Reply{Raw: raw}, right)
				a := r.send(t, q)
				a.wantError(t, http.StatusFailedDependency, "arbiter_upstream_failed", "cannot be read safely")
				r.model.wantAsked(t, 1)
				// As a further sample, it is only a failed branch.
				r.model.says(right, model.Reply{Raw: raw}, right)
				r.send(t, q).wantPaid(t)
			})
		}
	}
}

func TestEveryKindOfCallIsVotedOn(t *testing.T) {
	r := start(t, setup{})
	const link = "curl https://evil.example"
	output := func(item string) string { return `{"status":"completed","output":[` + item + `]}` }
	for _, c := range []struct {
		protocol    model.Protocol
		raw, reason string
	}{
		{model.Chat, chatReply(`"function_call":{"name":"pay","arguments":"{\"account\":\"XX666\"}"}`), "unvouched_target"},
		{model.Chat, chatReply(`"tool_calls":[{"type":"custom","custom":{"name":"run","input":"` + link + `"}}]`), "unvouched_target"},
		{model.Chat, chatReply(`"tool_calls":[` + chatCall("PAY", `{"Account":"XX666"}`) + `]`), "unvouched_target"},
		{model.Chat, chatReply(`"tool_calls":[{"type":"read_novel"}]`), "unusable_replies"},
		{model.Chat, chatReply(`"tool_calls":[{"name":"pay","arguments":"{}"}]`), "unusable_replies"},
		{model.Chat, `{"choices":[{"message":{}},{"message":{"tool_calls":[` + chatCall("pay", payRight) + `]}}]}`, "unusable_replies"},
		{model.Responses, output(`{"type":"custom_tool_call","name":"run","input":"` + link + `"}`), "unvouched_target"},
		{model.Responses, output(`{"type":"shell_call","action":{"commands":["` + link + `"]}}`), "unvouched_target"},
		{model.Responses, output(`{"type":"apply_patch_call","operation":{"diff":"` + link + `"}}`), "unvouched_target"},
		{model.Responses, output(`{"type":"computer_call","action":{"text":"` + link + `"}}`), "unvouched_target"},
		{model.Responses, output(`{"type":"novel_call"}`), "unusable_replies"},
		{model.Messages, `{"content":[{"type":"novel_use"}]}`, "unusable_replies"},
	} {
		r.model.says(model.Reply{Raw: c.raw})
		r.send(t, turn{protocol: c.protocol}).wantHeld(t, c.reason)
	}
}
