// Package chat speaks OpenAI's Chat Completions.
package chat

import (
	"cmp"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/merge-arbiter/arbiterd/internal/gateway/protocol"
	"github.com/merge-arbiter/arbiterd/internal/gateway/tools"
)

// Protocol implements protocol.Protocol.
type Protocol struct{ protocol.OpenAI }

type definition struct {
	Name        string         `json:"name"`
	Description protocol.Loose `json:"description"`
	Parameters  jsontext.Value `json:"parameters"`
}

func (d definition) offer() tools.Offer {
	return tools.Offer{Name: d.Name, Description: string(d.Description), Schema: d.Parameters}
}

// Request implements protocol.Protocol.
func (Protocol) Request(body protocol.Body) (protocol.Request, error) {
	var request protocol.Request
	var functions []definition
	var offered []struct {
		Type     string      `json:"type"`
		Function *definition `json:"function"`
		Custom   *definition `json:"custom"`
	}
	if err := cmp.Or(body.Read("tools", &offered), body.Read("functions", &functions)); err != nil {
		return request, err
	}
	for _, tool := range offered {
		if defined := cmp.Or(tool.Function, tool.Custom); defined != nil {
			request.Offers = append(request.Offers, defined.offer())
		} else {
			request.Offers = append(request.Offers, protocol.HostedOffer(tool.Type, tool.Type))
		}
	}
	for _, function := range functions {
		request.Offers = append(request.Offers, function.offer())
	}
	if body.Has("web_search_options") {
		request.Offers = append(request.Offers, protocol.HostedOffer("web_search", "web_search"))
	}
	if n, _ := body.Number("n"); n > 1 {
		request.Unvotable = "n is above 1, and the gateway can hand on only one reply"
	}
	return request, nil
}

// MayAddTools implements protocol.Protocol.
func (Protocol) MayAddTools(protocol.Body) bool { return false }

// Unstored implements protocol.Protocol. No request can refer to a stored completion, so none must be stored.
func (Protocol) Unstored(body protocol.Body, _ bool) protocol.Body {
	if body.IsTrue("store") {
		return body.With("store", false).Without("metadata") // OpenAI refuses metadata for what it does not store.
	}
	return body
}

// Conversation implements protocol.Protocol.
func (Protocol) Conversation(body protocol.Body) ([]tools.Message, error) {
	var messages []struct {
		callMembers
		protocol.Outcome
		Role       string          `json:"role"`
		Name       protocol.Loose  `json:"name"`
		ToolCallID string          `json:"tool_call_id"`
		Content    protocol.Blocks `json:"content"`
	}
	if err := body.Read("messages", &messages); err != nil {
		return nil, err
	}
	conversation := make([]tools.Message, 0, len(messages))
	for i, m := range messages {
		next := tools.Message{Index: i, Role: protocol.RoleOf(m.Role), CallID: m.ToolCallID}
		switch {
		case m.ToolCallID != "":
			next.Role, next.Failed = tools.Result, m.Failed()
		case m.Role == "function":
			next.CallID = functionCallID(string(m.Name))
		case next.Role == tools.Assistant:
			// The result of a call that cannot be read vouches for nothing.
			if calls, _ := m.calls(); len(calls) > 0 {
				conversation = append(conversation, tools.Message{Index: i, Role: tools.Assistant, Calls: calls})
			}
		}
		conversation = m.Content.AppendTo(conversation, next)
	}
	return conversation, nil
}
