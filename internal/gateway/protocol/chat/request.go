// Package chat speaks OpenAI's Chat Completions.
package chat

import (
	"github.com/merge-arbiter/arbiterd/internal/gateway/protocol"
	"github.com/merge-arbiter/arbiterd/internal/gateway/tools"
)

// Protocol implements protocol.Protocol.
type Protocol struct{ protocol.OpenAI }

// Request implements protocol.Protocol.
func (Protocol) Request(body protocol.Body) (request protocol.Request) {
	if n, _ := body.Number("n"); n > 1 {
		request.Unvotable = "n is above 1, and the gateway can hand on only one reply"
	}
	return request
}

// Further implements protocol.Protocol. No request can refer to a stored completion, so none must be stored.
func (Protocol) Further(body protocol.Body, _ protocol.Witness) protocol.Body {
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
		Role       string                        `json:"role"`
		Name       protocol.Loose                `json:"name"`
		ToolCallID string                        `json:"tool_call_id"`
		Content    protocol.List[protocol.Block] `json:"content"`
	}
	if err := body.Read("messages", &messages); err != nil {
		return nil, err
	}
	conversation := make([]tools.Message, 0, len(messages))
	for i, m := range messages {
		next := tools.Message{Index: i, Role: protocol.RoleOf(m.Role), CallID: m.ToolCallID, Failed: m.Failed()}
		switch {
		case m.ToolCallID != "":
			next.Role = tools.Result
		case m.Role == "function":
			next.CallID = functionCallID(string(m.Name))
		case next.Role == tools.Assistant:
			// The result of a call that cannot be read vouches for nothing.
			if calls, _ := m.calls(); len(calls) > 0 {
				conversation = append(conversation, tools.Message{Index: i, Role: tools.Assistant, Calls: calls})
			}
		}
		conversation = protocol.AppendBlocks(conversation, next, m.Content)
	}
	return conversation, nil
}
