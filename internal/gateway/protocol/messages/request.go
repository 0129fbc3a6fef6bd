// Package messages speaks Anthropic's Messages.
package messages

import (
	"bytes"
	"cmp"
	"net/http"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/merge-arbiter/arbiterd/internal/gateway/protocol"
	"github.com/merge-arbiter/arbiterd/internal/gateway/tools"
)

// Protocol implements protocol.Protocol.
type Protocol struct{}

// agentTools begin the types of the tools that Anthropic defines and the agent runs.
var agentTools = []string{"bash_", "text_editor_", "computer_", "memory_", "browser_toolset_"}

// noThreads has the provider's own code for the matter, on which its SDK's tool runner goes on without a thread.
// A request that continues a thread does not list its tools, so it cannot be told to offer no effect.
var noThreads = &protocol.Problem{
	Message: "thread is set, so the provider would keep the tools and the earlier turns, and allow only one sample of each turn. " +
		"Send the whole conversation without it",
	Details: protocol.Object{"details": protocol.Object{"error_code": "thread_unsupported_request"}},
}

type definition struct {
	Type          string         `json:"type"`
	Name          string         `json:"name"`
	MCPServerName string         `json:"mcp_server_name"`
	Description   protocol.Loose `json:"description"`
	InputSchema   jsontext.Value `json:"input_schema"`
}

// Request implements protocol.Protocol.
func (p Protocol) Request(body protocol.Body) (protocol.Request, error) {
	var request protocol.Request
	if body.Has("thread") {
		request.Refusal = noThreads
	}
	var offered, servers []definition
	if err := cmp.Or(body.Read("tools", &offered), body.Read("mcp_servers", &servers)); err != nil {
		return request, err
	}
	if p.MayAddTools(body) {
		added, err := addedTools(body)
		if err != nil {
			return request, err
		}
		offered = append(offered, added...)
	}
	for _, tool := range offered {
		runByAgent := tool.Type == "" || tool.Type == "custom" ||
			slices.ContainsFunc(agentTools, func(prefix string) bool { return strings.HasPrefix(tool.Type, prefix) })
		request.Offers = append(request.Offers, tools.Offer{
			Name:        cmp.Or(tool.Name, tool.MCPServerName, tool.Type),
			Description: string(tool.Description), Schema: tool.InputSchema, Hosted: !runByAgent,
		})
	}
	for _, server := range servers {
		request.Offers = append(request.Offers, tools.Offer{Name: server.Name, Hosted: true})
	}
	return request, nil
}

const toolAddition = "tool_addition"

// MayAddTools implements protocol.Protocol.
func (Protocol) MayAddTools(body protocol.Body) bool {
	return bytes.Contains(body.Get("messages"), []byte(toolAddition))
}

// addedTools leaves out the additions that only refer to a tool which is defined elsewhere.
func addedTools(body protocol.Body) ([]definition, error) {
	var messages []struct {
		Content protocol.Content[struct {
			Type protocol.Loose `json:"type"`
			Tool struct {
				Definition *definition `json:"definition"`
			} `json:"tool"`
		}] `json:"content"`
	}
	err := body.Read("messages", &messages)
	var added []definition
	for _, m := range messages {
		for _, b := range m.Content.Parts {
			if b.Type == toolAddition && b.Tool.Definition != nil {
				added = append(added, *b.Tool.Definition)
			}
		}
	}
	return added, err
}

// Conversation implements protocol.Protocol.
func (Protocol) Conversation(body protocol.Body) ([]tools.Message, error) {
	var system protocol.Content[protocol.Part]
	var messages []struct {
		Role    string `json:"role"`
		Content protocol.Content[struct {
			block
			ToolUseID string                          `json:"tool_use_id"`
			IsError   bool                            `json:"is_error"`
			Content   protocol.Content[protocol.Part] `json:"content"`
		}] `json:"content"`
	}
	if err := cmp.Or(body.Read("system", &system), body.Read("messages", &messages)); err != nil {
		return nil, err
	}
	conversation := protocol.AppendTexts(nil, tools.Message{Index: -1, Role: tools.System}, system)
	for i, m := range messages {
		role := protocol.RoleOf(m.Role)
		conversation = append(conversation, tools.Message{Index: i, Role: role, Text: m.Content.Text})
		for _, b := range m.Content.Parts {
			switch {
			case b.Type == "text":
				conversation = append(conversation, tools.Message{Index: i, Role: role, Text: string(b.Text)})
			case b.Type == "tool_use" && role == tools.Assistant:
				conversation = append(conversation, tools.Message{Index: i, Role: role, Calls: []tools.Call{b.call()}})
			case b.Type == "tool_result":
				result := tools.Message{Index: i, Role: tools.Result, CallID: b.ToolUseID, Failed: b.IsError}
				conversation = protocol.AppendTexts(conversation, result, b.Content)
			}
		}
	}
	return conversation, nil
}

// Authorize implements protocol.Protocol.
func (Protocol) Authorize(header http.Header, key string) { header.Set("X-Api-Key", key) }
