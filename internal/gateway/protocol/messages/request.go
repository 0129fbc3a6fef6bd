// Package messages speaks Anthropic's Messages.
package messages

import (
	"cmp"
	"net/http"

	"github.com/merge-arbiter/arbiterd/internal/gateway/protocol"
	"github.com/merge-arbiter/arbiterd/internal/gateway/tools"
)

// Protocol implements protocol.Protocol.
type Protocol struct{}

// noThreads has the provider's own code for the matter, on which its SDK's tool runner goes on without a thread.
// A request that continues a thread does not list its tools, so it cannot be told to offer no effect.
var noThreads = &protocol.Problem{
	Message: "thread is set, so the provider would keep the tools and the earlier turns, and allow only one sample of each turn. " +
		"Send the whole conversation without it",
	Details: protocol.Object{"details": protocol.Object{"error_code": "thread_unsupported_request"}},
}

// Request implements protocol.Protocol.
func (Protocol) Request(body protocol.Body) protocol.Request {
	request := protocol.Request{MayAddTools: true}
	if body.Has("thread") {
		request.Refusal = noThreads
	}
	return request
}

// Conversation implements protocol.Protocol.
func (Protocol) Conversation(body protocol.Body) ([]tools.Message, error) {
	var system protocol.List[protocol.Block]
	var messages []struct {
		Role    string `json:"role"`
		Content protocol.List[struct {
			protocol.Block
			protocol.Outcome
			toolUse
			ToolUseID string `json:"tool_use_id"`
		}] `json:"content"`
	}
	if err := cmp.Or(body.Read("system", &system), body.Read("messages", &messages)); err != nil {
		return nil, err
	}
	var conversation []tools.Message
	if len(system) > 0 {
		conversation = protocol.AppendBlocks(nil, tools.Message{Index: -1, Role: tools.System}, system)
	}
	for i, m := range messages {
		next, before := tools.Message{Index: i, Role: protocol.RoleOf(m.Role)}, len(conversation)
		for _, b := range m.Content {
			switch {
			case b.Type == "tool_use" && next.Role == tools.Assistant:
				conversation = append(conversation, tools.Message{Index: i, Role: next.Role, Calls: []tools.Call{b.call()}})
			case b.Type == "tool_result":
				conversation = protocol.AppendBlocks(conversation, tools.Message{Index: i, Role: tools.Result, CallID: b.ToolUseID, Failed: b.Failed()}, b.Content)
			default:
				conversation = b.AppendTo(conversation, next)
			}
		}
		if len(conversation) == before {
			conversation = append(conversation, next)
		}
	}
	return conversation, nil
}

// Further implements protocol.Protocol. A token holds only for the very request that it was given to. One that resumes
// a turn would also have every sample replay the start of the same call.
func (Protocol) Further(body protocol.Body, witness protocol.Witness) protocol.Body {
	if resumption, _ := protocol.SplitBody(body.Get("resumption")); resumption.Has("token") {
		body = body.Without("resumption")
	}
	if witness.Model != "" {
		body = body.Without("fallbacks") // They are those of the agent's model, and another may take none.
	}
	return body.Without("fallback_credit_token")
}

// Authorize implements protocol.Protocol.
func (Protocol) Authorize(header http.Header, key string) { header.Set("X-Api-Key", key) }
