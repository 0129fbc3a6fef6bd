package responses

import (
	"cmp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/merge-arbiter/arbiterd/internal/gateway/protocol"
	"github.com/merge-arbiter/arbiterd/internal/gateway/tools"
)

type response struct {
	ID                protocol.Loose `json:"id"`
	Model             protocol.Loose `json:"model"`
	Status            protocol.Loose `json:"status"`
	Output            []item         `json:"output"`
	Usage             jsontext.Value `json:"usage"`
	IncompleteDetails struct {
		Reason protocol.Loose `json:"reason"`
	} `json:"incomplete_details"`
}

type item struct {
	Type    string                          `json:"type"`
	ID      string                          `json:"id"`
	Status  protocol.Loose                  `json:"status"`
	Content protocol.Content[protocol.Part] `json:"content"`
	Summary protocol.Content[protocol.Part] `json:"summary"`

	CallID      string             `json:"call_id"`
	Name        string             `json:"name"`
	Namespace   string             `json:"namespace"`
	ServerLabel string             `json:"server_label"`
	Execution   string             `json:"execution"`
	Arguments   protocol.Arguments `json:"arguments"`
	Input       protocol.Arguments `json:"input"`
	builtInArguments
}

// builtInArguments are where the tools that OpenAI defines, and the agent runs, have their arguments.
type builtInArguments struct {
	Action      jsontext.Value `json:"action,omitzero"`
	Actions     jsontext.Value `json:"actions,omitzero"`
	Operation   jsontext.Value `json:"operation,omitzero"`
	Environment jsontext.Value `json:"environment,omitzero"`
}

// stateItems ask nothing of the agent. They are reasoning, or a record of what the provider did itself.
var stateItems = []string{
	"reasoning", "reasoning_deadline", "compaction", "current_time_reminder", "configuration_update", "additional_tools",
	"program", "mcp_list_tools", "mcp_approval_response", "mcp_call", "web_search_call", "file_search_call",
	"code_interpreter_call", "image_generation_call", "clock_call", "video_metadata_call", "video_read_call",
}

func (it *item) isState() bool {
	return slices.Contains(stateItems, it.Type) || strings.HasSuffix(it.Type, "_output") ||
		it.Type == "tool_search_call" && it.Execution == "server"
}

// mayBeCall is also true of an item of an unknown type.
func (it *item) mayBeCall() bool { return it.Type != "message" && !it.isState() }

// key is what events call the item by.
func (it *item) key() string { return cmp.Or(it.ID, it.CallID) }

// text is the part of a call that is streamed in pieces.
func (it *item) text() protocol.Arguments {
	if it.Type == "custom_tool_call" {
		return it.Input
	}
	return it.Arguments
}

func (it *item) call() tools.Call {
	call := tools.Call{ID: it.CallID, Name: it.Name, Namespace: cmp.Or(it.Namespace, it.ServerLabel), Arguments: string(it.Arguments)}
	switch it.Type {
	case "function_call", "mcp_approval_request":
	case "custom_tool_call":
		call.Arguments = it.Input.AsInput()
	case "tool_search_call":
		call.Name = "tool_search"
	case "shell_call", "local_shell_call", "apply_patch_call", "computer_call":
		call.Name, call.Arguments = strings.TrimSuffix(it.Type, "_call"), string(protocol.Encode(it.builtInArguments))
	default:
		call = tools.Call{ID: it.CallID, Name: it.Type, UnknownKind: true}
	}
	return call
}

func (r *response) reply() protocol.Reply {
	reply := protocol.Reply{
		ID: string(r.ID), Model: string(r.Model), Usage: protocol.Usage(r.Usage), Failed: r.Status == "failed" || r.Output == nil,
	}
	for _, it := range r.Output {
		for _, part := range slices.Concat(it.Summary.Parts, it.Content.Parts) {
			if reply.Words.Add(part.Text); part.Type == "refusal" {
				reply.Refused()
			}
		}
		if it.mayBeCall() {
			reply.Calls = append(reply.Calls, it.call())
		}
		if it.Status == "incomplete" {
			reply.StoppedFor("incomplete")
		}
		reply.HasState = reply.HasState || it.isState()
	}
	reply.StoppedFor(string(r.Status))
	reply.StoppedFor(string(r.IncompleteDetails.Reason))
	return reply
}

// Reply implements protocol.Protocol.
func (Protocol) Reply(body []byte) (protocol.Reply, error) {
	whole, err := protocol.ReadReply[response](body)
	if err != nil {
		return protocol.Reply{}, err
	}
	return whole.reply(), nil
}
