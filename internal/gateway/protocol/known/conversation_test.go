package known_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/merge-arbiter/arbiterd/internal/gateway/protocol"
	"github.com/merge-arbiter/arbiterd/internal/gateway/protocol/known"
)

// A value that the gateway has not read could later pass for the user's own.
func TestAllThatAModelReadsIsInTheConversation(t *testing.T) {
	block := func(block string) string {
		return `{"system":[],"messages":[{"role":"user","content":[` + block + `]}]}`
	}
	result := func(inner string) string { return block(`{"type":"tool_result","content":[` + inner + `]}`) }
	item := func(item string) string { return `{"input":[` + item + `]}` }
	shell := func(ending string) string {
		return item(`{"type":"shell_call_output","output":[{"stdout":"out","stderr":"err","outcome":` + ending + `}]}`)
	}
	png := strings.Repeat("iVBO", 64)
	for _, c := range [][2]string{
		{block(`{"type":"document","title":"a","context":"b","source":{"type":"text","media_type":"text/plain","data":"c"}}`), "user document: a b c"},
		{block(`{"type":"document","source":{"type":"base64","data":"` + png + `"}}`), "user document opaque:"},
		{block(`{"type":"web_fetch_tool_result","content":{"url":"a","content":{"source":{"type":"file"}}}}`), "user document opaque: a"},
		{result(`{"type":"text","text":"a"},{"type":"image","source":{"data":"` + png + `"}}`), "result: a | result document opaque:"},
		{result(`{"type":"browser_state","tabs":[{"tab_id":"1","title":"a","url":"b"}]}`), "result document: a b"},
		{`{"messages":[{"role":"user","content":[{"type":"image_url","image_url":{"url":"data:image/png;base64,AA"}}]}]}`, "user document opaque:"},
		{`{"messages":[{"role":"function","name":"f","content":"a","is_error":true}]}`, "result failed: a"},
		{shell(`{"type":"exit","exit_code":0}`), "result: out | result document: err"},
		{shell(`{"type":"exit","exit_code":1}`), "result failed: out | result failed document: err"},
		{shell(`{"type":"timeout"}`), "result failed: out | result failed document: err"},
		{item(`{"type":"computer_call_output","output":{"type":"computer_screenshot"}}`), "result document opaque:"},
		{item(`{"type":"program_output","result":"a"}`), "result: | result document: a"},
		{item(`{"type":"code_interpreter_call","code":"x","outputs":[{"type":"logs","logs":"a"}]}`), "assistant document: a"},
		{item(`{"type":"file_search_call","results":[{"file_id":"x","text":"a"}]}`), "assistant document: a"},
		{item(`{"type":"mcp_call","output":"a","error":{"message":"b"}}`), "assistant document: b a"},
		{item(`{"type":"agent_message","content":[{"type":"input_text","text":"a"}]}`), "assistant document: a"},
		{`{"input":"a"}`, "user: a"},
	} {
		body, _ := protocol.SplitBody([]byte(c[0]))
		conversation, err := known.ByShape(body).Conversation(body)
		var got []string
		for _, m := range conversation {
			marks := map[bool]string{true: " failed"}[m.Failed] + map[bool]string{true: " document"}[m.Document] + map[bool]string{true: " opaque"}[m.Opaque]
			got = append(got, strings.Join(strings.Fields(fmt.Sprint(m.Role, marks, ": ", m.Text)), " "))
		}
		if err != nil || strings.Join(got, " | ") != c[1] {
			t.Errorf("%s: got %q (%v)", c[0], got, err)
		}
	}
}
