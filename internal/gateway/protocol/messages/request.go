// Package messages speaks Anthropic's Messages.
package messages

import (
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
var agentTools = []string{"bash_", "text_editor_", "computer_", "memory_", "browser_toolset_", "wait_"}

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
		offer := tools.Offer{Name: cmp.Or(tool.Name, tool.MCPServerName, tool.Type), Description: string(tool.Description), Schema: tool.InputSchema}
		if !runByAgent {
			offer = protocol.HostedOffer(offer.Name, tool.Type)
		}
		request.Offers = append(request.Offers, offer)
	}
	for _, server := range servers {
		request.Offers = append(request.Offers, protocol.HostedOffer(server.Name, "mcp"))
	}
	return request, nil
}

const toolAddition = "tool_addition"

// MayAddTools implements protocol.Protocol.
func (Protocol) MayAddTools(body protocol.Body) bool {
	return protocol.Mentions(body.Get("messages"), toolAddition) || protocol.Mentions(body.Get("system"), toolAddition)
}

// toolChange is a block that may add a tool, or a compaction that keeps such blocks of the turns which it replaces.
type toolChange struct {
	Type protocol.Loose `json:"type"`
	Tool struct {
		Definition *definition `json:"definition"`
	} `json:"tool"`
	ToolChanges []toolChange `json:"tool_changes"`
}

func addedTools(body protocol.Body) ([]definition, error) {
	var system protocol.Content[toolChange]
	var messages []struct {
		Content protocol.Content[toolChange] `json:"content"`
	}
	err := cmp.Or(body.Read("system", &system), body.Read("messages", &messages))
	added := appendAdded(nil, system.Parts)
	for _, m := range messages {
		added = appendAdded(added, m.Content.Parts)
	}
	return added, err
}

// appendAdded leaves out the additions that only refer to a tool which is defined elsewhere.
func appendAdded(added []definition, changes []toolChange) []definition {
	for _, change := range changes {
		if change.Type == toolAddition && change.Tool.Definition != nil {
			added = append(added, *change.Tool.Definition)
		}
		added = appendAdded(added, change.ToolChanges)
	}
	return added
}

// Conversation implements protocol.Protocol.
func (Protocol) Conversation(body protocol.Body) ([]tools.Message, error) {
	var system protocol.Blocks
	var messages []struct {
		Role    string `json:"role"`
		Content protocol.Content[struct {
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
		conversation = system.AppendTo(nil, tools.Message{Index: -1, Role: tools.System})
	}
	for i, m := range messages {
		next, before := tools.Message{Index: i, Role: protocol.RoleOf(m.Role)}, len(conversation)
		for _, b := range m.Content.Parts {
			switch {
			case b.Type == "tool_use" && next.Role == tools.Assistant:
				conversation = append(conversation, tools.Message{Index: i, Role: next.Role, Calls: []tools.Call{b.call()}})
			case b.Type == "tool_result":
				conversation = b.Content.AppendTo(conversation, tools.Message{Index: i, Role: tools.Result, CallID: b.ToolUseID, Failed: b.Failed()})
			default:
				conversation = b.AppendTo(conversation, next)
			}
		}
		if next.Text = m.Content.Text; len(conversation) == before {
			conversation = append(conversation, next)
		}
	}
	return conversation, nil
}

// Unstored implements protocol.Protocol. The provider stores a reply only in a thread, which is refused.
func (Protocol) Unstored(body protocol.Body, _ bool) protocol.Body { return body }

// Authorize implements protocol.Protocol.
func (Protocol) Authorize(header http.Header, key string) { header.Set("X-Api-Key", key) }
