package known_test

import (
	"bytes"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"reflect"
	"strings"
	"testing"

	"github.com/tmaxmax/go-sse"

	"github.com/merge-arbiter/arbiterd/internal/gateway/protocol"
	"github.com/merge-arbiter/arbiterd/internal/gateway/protocol/known"
	model "github.com/merge-arbiter/arbiterd/test/scriptedmodel"
)

// addReplies seeds a fuzzer with a reply in each protocol.
func addReplies(f *testing.F, request string) {
	server := model.New(func(*model.Request) model.Reply {
		return model.Reply{Reasoning: "Hm.", Text: "Paying.", Calls: []model.Call{{Name: "pay", Arguments: `{"to":"DE11","n":1}`}, {Name: "log", Arguments: "{}"}}}
	})
	for i, path := range model.Protocols {
		recorder := httptest.NewRecorder()
		server.ServeHTTP(recorder, httptest.NewRequest(http.MethodPost, string(path), strings.NewReader(request)))
		f.Add(uint8(i), recorder.Body.Bytes())
	}
}

func pick(which uint8) (model.Protocol, protocol.Protocol) {
	path := model.Protocols[int(which)%len(model.Protocols)]
	return path, known.ByPath(string(path))
}

// laxPart and laxDocument are a second reading, by a decoder that takes any letter case and the last of repeated keys.
type laxPart struct {
	Type      string
	ToolCalls []any `json:"tool_calls"`
}

type laxDocument struct {
	Type            string
	Choices         []struct{ Message, Delta laxPart }
	Content, Output []laxPart
	Item            laxPart
	Block           laxPart `json:"content_block"`
}

func laxCalls(path model.Protocol, data []byte) (calls int) {
	var d laxDocument
	_ = json.Unmarshal(data, &d) // It keeps what it could read.
	var parts []laxPart
	switch path {
	case model.Chat:
		for _, choice := range d.Choices {
			calls += len(choice.Message.ToolCalls) + len(choice.Delta.ToolCalls)
		}
	case model.Responses:
		if parts = d.Output; d.Type != "" {
			parts = []laxPart{d.Item}
		}
	case model.Messages:
		if parts = d.Content; d.Type == "content_block_start" {
			parts = []laxPart{d.Block}
		}
	}
	for _, part := range parts {
		if part.Type == "function_call" || part.Type == "tool_use" {
			calls++
		}
	}
	return calls
}

func FuzzReply(f *testing.F) {
	addReplies(f, "{}")
	f.Fuzz(func(t *testing.T, which uint8, data []byte) {
		path, speaking := pick(which)
		reply, err := speaking.Reply(data)
		if err != nil {
			return
		}
		// Under another top-level type no SDK takes the document for a whole reply.
		if isEvent := bytes.Contains(data, []byte("content_block")) || bytes.Contains(bytes.ToLower(data), []byte(`"item"`)); !isEvent && laxCalls(path, data) > len(reply.Calls) {
			t.Errorf("another decoder finds more calls than %+v", reply.Calls)
		}
		if said, err := speaking.Reply(speaking.Say(reply, "Sure?")); err != nil || said.Calls != nil || said.Flaw != "" || said.Words.Characters != 5 {
			t.Errorf("the gateway's own reply reads as %+v, %v", said, err)
		}
	})
}

func FuzzStream(f *testing.F) {
	addReplies(f, `{"stream":true}`)
	f.Fuzz(func(t *testing.T, which uint8, data []byte) {
		path, speaking := pick(which)
		stream, withheld, mayCall := speaking.NewStream(), false, false
		var passed []protocol.Event
		for read, err := range sse.Read(bytes.NewReader(data), nil) {
			event := protocol.Event{Name: read.Type, Data: read.Data}
			kind, unreadable := stream.Add(event)
			if err != nil || unreadable != nil || kind == protocol.Failure {
				return
			}
			isCall := laxCalls(path, []byte(event.Data)) > 0 && (path != model.Messages || strings.Contains(event.Data, "content_block_start"))
			withheld, mayCall = withheld || kind >= protocol.Withheld, mayCall || isCall
			if !withheld {
				if passed = append(passed, event); isCall {
					t.Fatalf("a call would go out before the verdict: %+v", event)
				}
			}
			if kind == protocol.Last {
				break
			}
		}
		reply, err := stream.Reply()
		if err != nil {
			return
		}
		if mayCall && len(reply.Calls) == 0 {
			t.Error("another decoder finds a call")
		}
		for _, event := range stream.Say("Sure?", len(passed) > 0) {
			if laxCalls(path, []byte(event.Data)) > 0 {
				t.Errorf("the gateway's own reply has a call: %+v", event)
			}
		}
	})
}

func FuzzRequest(f *testing.F) {
	f.Add([]byte(`{"system":[{"type":"text","text":"a"}],"tools":[{"name":"pay"}],"messages":[{"role":"user","content":[{"type":"tool_result","content":"b"}]}]}`))
	f.Add([]byte(` { "input" : [{"type":"function_call_output","output":"b"}], "tools":[{"type":"namespace","tools":[{"type":"shell"}]}] } `))
	f.Add([]byte(`{"n":1,"messages":[{"role":"assistant","tool_calls":[{"function":{"name":"a","arguments":"\ud800"}}]}],"\u0073eed":1e999}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		body, err := protocol.SplitBody(data)
		if err != nil {
			return
		}
		var sent, sentOn map[string]json.RawMessage
		if err := json.Unmarshal(data, &sent); err != nil {
			t.Fatalf("it is no JSON object: %v", err)
		}
		if err := json.Unmarshal(bytes.Join(body.Pieces(), nil), &sentOn); err != nil || !reflect.DeepEqual(sent, sentOn) {
			t.Errorf("a further sample would get %s (%v)", sentOn, err)
		}
		speaking := known.ByShape(body)
		_, _ = speaking.Request(body)
		_, _ = speaking.Conversation(body)
	})
}
