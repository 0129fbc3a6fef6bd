package messages

import (
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/merge-arbiter/arbiterd/internal/gateway/protocol"
	"github.com/merge-arbiter/arbiterd/internal/gateway/tools"
)

type message struct {
	Type       protocol.Loose `json:"type"`
	ID         protocol.Loose `json:"id"`
	Model      protocol.Loose `json:"model"`
	Content    []block        `json:"content"`
	StopReason protocol.Loose `json:"stop_reason"`
	Usage      jsontext.Value `json:"usage"`
	Error      jsontext.Value `json:"error"`
}

type block struct {
	Type     string         `json:"type"`
	Text     protocol.Loose `json:"text"`
	Thinking protocol.Loose `json:"thinking"`
	toolUse
}

type toolUse struct {
	ID          string         `json:"id"`
	Name        string         `json:"name"`
	ToolsetName string         `json:"toolset_name"`
	Input       jsontext.Value `json:"input"`
}

// stateBlocks ask nothing of the agent. They are reasoning, or a record of what the provider did itself.
var stateBlocks = []string{
	"thinking", "redacted_thinking", "compaction", "fallback", "container_upload", "server_tool_use", "mcp_tool_use", "mcp_tool_listing",
}

func (b *block) isState() bool {
	return slices.Contains(stateBlocks, b.Type) || strings.HasSuffix(b.Type, "_tool_result")
}

// mayBeCall is also true of a block of an unknown type.
func (b *block) mayBeCall() bool { return b.Type != "text" && !b.isState() }

func (u *toolUse) call() tools.Call {
	return tools.Call{ID: u.ID, Name: u.Name, Namespace: u.ToolsetName, Arguments: string(u.Input)}
}

// addTo records a block that is whole.
func (b *block) addTo(reply *protocol.Reply) {
	reply.Words.AddReasoning(b.Thinking)
	reply.Words.AddText(b.Text)
	switch {
	case b.Type == "tool_use":
		reply.Calls = append(reply.Calls, b.call())
	case b.mayBeCall():
		reply.Calls = append(reply.Calls, tools.Call{ID: b.ID, Name: b.Type, UnknownKind: true})
	default:
		reply.HasState = reply.HasState || b.isState()
	}
}

func (m *message) addTo(reply *protocol.Reply) {
	reply.ID, reply.Model, reply.Usage = string(m.ID), string(m.Model), protocol.Usage(m.Usage)
	reply.StoppedFor(string(m.StopReason))
	for _, b := range m.Content {
		b.addTo(reply)
	}
}

// Read implements protocol.Protocol.
func (Protocol) Read(body []byte, reply *protocol.Reply) error {
	whole, err := protocol.ReadReply[message](body)
	if err != nil {
		return err
	}
	whole.addTo(reply)
	reply.Recording.Body, reply.Failed = body, whole.Type == "error" || whole.Content == nil || !protocol.IsEmpty(whole.Error)
	return nil
}

// Say implements protocol.Protocol.
func (Protocol) Say(inPlaceOf *protocol.Reply, text string) []byte {
	return protocol.Encode(ownMessage(inPlaceOf, "end_turn", textBlock(text)))
}

const noUsage = `{"input_tokens":0,"output_tokens":0}`

func ownMessage(inPlaceOf *protocol.Reply, stopReason any, content ...protocol.Object) protocol.Object {
	return protocol.Object{
		"id": protocol.NewID("msg_"), "type": "message", "role": "assistant", "model": inPlaceOf.Model,
		"content": content, "stop_reason": stopReason, "stop_sequence": nil, "usage": inPlaceOf.Usage.Or(noUsage),
	}
}

func textBlock(text string) protocol.Object { return protocol.Object{"type": "text", "text": text} }

// ErrorBody implements protocol.Protocol.
func (p Protocol) ErrorBody(problem *protocol.Problem) []byte {
	return []byte(p.ErrorEvent(problem).Data)
}

// ErrorEvent implements protocol.Protocol.
func (Protocol) ErrorEvent(problem *protocol.Problem) protocol.Event {
	return protocol.NamedEvent("error", protocol.Object{"error": problem.Object()})
}
