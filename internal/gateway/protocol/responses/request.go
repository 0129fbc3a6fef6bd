// Package responses speaks OpenAI's Responses.
package responses

import (
	"cmp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/merge-arbiter/arbiterd/internal/gateway/protocol"
	"github.com/merge-arbiter/arbiterd/internal/gateway/tools"
)

// Protocol implements protocol.Protocol.
type Protocol struct{ protocol.OpenAI }

// Request implements protocol.Protocol.
func (Protocol) Request(body protocol.Body) protocol.Request {
	request := protocol.Request{MayAddTools: true}
	if body.Has("previous_response_id") {
		request.Chained = "previous_response_id"
	}
	request.SilentLimit, _ = body.Number("max_output_tokens") // llama.cpp reports every response as completed.
	switch {
	case body.IsTrue("background"):
		request.Unvotable = "background is true, so the reply would be fetched later, without a vote"
	case body.Has("conversation"):
		request.Unvotable = "conversation is set, so the provider would add every sample to it"
	case body.Has("prompt"):
		request.Unvotable = "prompt is set, and a stored prompt can bring tools that the provider would run for every sample"
	}
	return request
}

// Further implements protocol.Protocol. The provider stores a response unless it is told not to, and the agent's next
// request may name that response, or an item of it, by its id alone.
func (Protocol) Further(body protocol.Body, witness protocol.Witness) protocol.Body {
	if witness.MayWin {
		return body
	}
	return body.With("store", false)
}

// Conversation implements protocol.Protocol.
func (Protocol) Conversation(body protocol.Body) ([]tools.Message, error) {
	var instructions protocol.List[protocol.Block]
	var input protocol.List[struct {
		callMembers
		protocol.Outcome
		Role    string                        `json:"role"`
		Content protocol.List[protocol.Block] `json:"content"`
		Output  protocol.List[protocol.Block] `json:"output"`
		Rest    jsontext.Value                `json:",embed"` //nolint:staticcheck // It does not know this option yet.
	}]
	if err := cmp.Or(body.Read("instructions", &instructions), body.Read("input", &input)); err != nil {
		return nil, err
	}
	var conversation []tools.Message
	if len(instructions) > 0 {
		conversation = protocol.AppendBlocks(nil, tools.Message{Index: -1, Role: tools.System}, instructions)
	}
	if len(input) == 0 && body.Text("input") != "" {
		conversation = append(conversation, tools.Message{Role: tools.User, Text: body.Text("input")})
	}
	for i, it := range input {
		switch {
		case strings.HasSuffix(it.Type, "_output"):
			result := tools.Message{Index: i, Role: tools.Result, CallID: it.CallID, Failed: it.Failed()}
			conversation = protocol.AppendBlocks(conversation, result, it.Output)
			if it.Type == "program_output" {
				conversation = protocol.Block{Rest: it.Rest}.AppendTo(conversation, result)
			}
		case it.Type == "message" || it.Type == "" && it.Role != "":
			conversation = protocol.AppendBlocks(conversation, tools.Message{Index: i, Role: protocol.RoleOf(it.Role)}, it.Content)
		case it.Type == "" || it.Type == "item_reference": // It stands for a part of a reply, which the provider has stored.
			conversation = append(conversation, tools.Message{Index: i, Role: tools.Assistant})
		case it.mayBeCall():
			conversation = append(conversation, tools.Message{Index: i, Role: tools.Assistant, Calls: []tools.Call{it.call()}})
		case strings.HasSuffix(it.Type, "_call") || it.Type == "agent_message": // what a tool or an agent of the provider's found
			within := protocol.Block{Content: slices.Concat(it.Content, it.Output), Rest: it.Rest}
			if found := within.AsDocument(tools.Message{Index: i, Role: tools.Assistant}); found.Text != "" || found.Opaque {
				conversation = append(conversation, found)
			}
		}
	}
	return conversation, nil
}
