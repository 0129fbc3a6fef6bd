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
	Error             jsontext.Value `json:"error"`
	IncompleteDetails struct {
		Reason protocol.Loose `json:"reason"`
	} `json:"incomplete_details"`
}

type item struct {
	callMembers
	ID      string                       `json:"id"`
	Status  protocol.Loose               `json:"status"`
	Content protocol.List[protocol.Part] `json:"content"`
	Summary protocol.List[protocol.Part] `json:"summary"`
}

// callMembers are those of an item that say whether it is a call, and what it asks for.
type callMembers struct {
	Type        string             `json:"type"`
	CallID      string             `json:"call_id"`
	Name        string             `json:"name"`
	Namespace   string             `json:"namespace"`
	ServerLabel string             `json:"server_label"`
	Execution   string             `json:"execution"`
	Arguments   jsontext.Value     `json:"arguments"`
	Input       protocol.Arguments `json:"input"`
	builtInArguments
}

// builtInArguments are where the tools that OpenAI defines, and the agent runs, have their arguments.
type builtInArguments struct {
	Action      jsontext.Value `json:"action,omitzero"`
	Actions     jsontext.Value `json:"actions,omitzero"`
	Operation   jsontext.Value `json:"operation,omitzero"`
	Environment jsontext.Value `json:"environment,omitzero"`
	VideoID     jsontext.Value `json:"video_id,omitzero"`
}

// stateItems ask nothing of the agent. They are reasoning, or a record of what the provider did itself.
var stateItems = []string{
	"reasoning", "reasoning_deadline", "compaction", "compaction_summary", "compaction_trigger", "current_time_reminder",
	"configuration_update", "additional_tools", "program", "multi_agent_call", "agent_message", "mcp_list_tools",
	"mcp_approval_response", "mcp_call", "code_interpreter_call", "image_generation_call",
}

func (c *callMembers) isState() bool {
	return slices.Contains(stateItems, c.Type) || strings.HasSuffix(c.Type, "_output") ||
		c.Execution != "client" && protocol.OnlyReads(strings.TrimSuffix(c.Type, "_call"))
}

// mayBeCall is also true of an item of an unknown type.
func (c *callMembers) mayBeCall() bool { return c.Type != "message" && !c.isState() }

func (c *callMembers) call() tools.Call {
	call := tools.Call{
		ID: c.CallID, Name: c.Name, Namespace: cmp.Or(c.Namespace, c.ServerLabel), Arguments: string(protocol.ArgumentsOf(c.Arguments)),
	}
	switch c.Type {
	case "function_call", "mcp_approval_request":
	case "custom_tool_call":
		call.Arguments = c.Input.AsInput()
	case "tool_search_call":
		call.Name = "tool_search"
	case "shell_call", "local_shell_call", "apply_patch_call", "computer_call", "video_read_call", "video_metadata_call":
		call.Name = strings.Replace(strings.TrimSuffix(c.Type, "_call"), "video_metadata", "video_read", 1) // the tool's name
		call.Arguments = string(protocol.Encode(c.builtInArguments))
	default:
		call = tools.Call{ID: c.CallID, Name: c.Type, UnknownKind: true}
	}
	return call
}

func (r *response) addHeadTo(reply *protocol.Reply) {
	reply.ID, reply.Model, reply.Usage = string(r.ID), string(r.Model), protocol.Usage(r.Usage)
}

// addTo records a response that has ended.
func (r *response) addTo(reply *protocol.Reply) {
	r.addHeadTo(reply)
	reply.Failed = r.Status == "failed" || r.Output == nil || !protocol.IsEmpty(r.Error)
	for _, it := range r.Output {
		for _, part := range slices.Concat(it.Summary, it.Content) {
			switch {
			case part.Type == "refusal":
				reply.Refused()
			case it.Type == "message":
				reply.Words.AddText(part.Text)
			default:
				reply.Words.AddReasoning(part.Text)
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
}

// Read implements protocol.Protocol.
func (Protocol) Read(body []byte, reply *protocol.Reply) error {
	whole, err := protocol.ReadReply[response](body)
	if err != nil {
		return err
	}
	if reply.Recording.Body = body; slices.ContainsFunc(whole.Output, item.isIrregular) {
		reply.Recording.Body = protocol.Edit(body, protocol.Object{"output": regularOutput(body, whole.Output)})
	}
	whole.addTo(reply)
	return nil
}

// isIrregular is true of a call whose arguments are an object, where SDKs expect JSON in a string.
func (it item) isIrregular() bool { return it.Type == "function_call" && it.Arguments.Kind() == '{' }

// regularOutput returns the items of a response that has been read, as JSON, with its calls mended.
func regularOutput(data []byte, read []item) []jsontext.Value {
	raw, _ := protocol.ReadReply[struct {
		Output []jsontext.Value `json:"output"`
	}](data)
	mend := newMender()
	for i := range read {
		raw.Output[i] = mend(&read[i], raw.Output[i])
	}
	return raw.Output
}

// newMender returns a function that gives each call of a reply ids of its own, and its arguments as a string.
// SDKs match a call's events with the final response by those ids.
func newMender() func(*item, jsontext.Value) jsontext.Value {
	ids, callIDs := protocol.IDs{}, protocol.IDs{}
	return func(it *item, raw jsontext.Value) jsontext.Value {
		pieced, ok := piecedMembers[it.Type]
		if !ok {
			return raw
		}
		it.CallID = callIDs.Fresh(it.CallID)
		it.ID = ids.Fresh(cmp.Or(it.ID, "fc_"+it.CallID))
		return protocol.Edit(raw, protocol.Object{"id": it.ID, "call_id": it.CallID, pieced.member: it.text()})
	}
}
