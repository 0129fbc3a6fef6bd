// Package responses speaks OpenAI's Responses.
package responses

import (
	"bytes"
	"cmp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/merge-arbiter/arbiterd/internal/gateway/protocol"
	"github.com/merge-arbiter/arbiterd/internal/gateway/tools"
)

// Protocol implements protocol.Protocol.
type Protocol struct{ protocol.OpenAI }

type tool struct {
	Type        string         `json:"type"`
	Name        string         `json:"name"`
	Description protocol.Loose `json:"description"`
	Parameters  jsontext.Value `json:"parameters"`
	ServerLabel string         `json:"server_label"`
	Execution   string         `json:"execution"`
	Tools       []tool         `json:"tools"`
	Environment jsontext.Value `json:"environment"`
}

func (t *tool) isHosted() bool {
	switch t.Type {
	case "function", "custom", "local_shell", "apply_patch", "computer", "computer_use_preview":
		return false
	case "shell":
		environment, _ := protocol.ReadReply[protocol.Part](t.Environment)
		return protocol.IsSet(t.Environment) && (environment == nil || environment.Type != "local")
	case "tool_search":
		return t.Execution != "client"
	}
	return true
}

func appendOffers(offers []tools.Offer, offered []tool) []tools.Offer {
	for _, t := range offered {
		if t.Type == "namespace" {
			offers = appendOffers(offers, t.Tools)
			continue
		}
		if t.Type == "computer_use_preview" {
			t.Name = "computer" // as its calls are named
		}
		offers = append(offers, tools.Offer{
			Name: cmp.Or(t.Name, t.ServerLabel, t.Type), Description: string(t.Description), Schema: t.Parameters, Hosted: t.isHosted(),
		})
	}
	return offers
}

// Request implements protocol.Protocol.
func (p Protocol) Request(body protocol.Body) (protocol.Request, error) {
	var offered []tool
	err := body.Read("tools", &offered)
	var input protocol.Content[struct {
		Tools []tool         `json:"tools"`
		Type  protocol.Loose `json:"type"`
	}]
	if p.MayAddTools(body) {
		err = cmp.Or(err, body.Read("input", &input))
	}
	for _, it := range input.Parts {
		if slices.Contains(addingItems, string(it.Type)) {
			offered = append(offered, it.Tools...)
		}
	}
	request := protocol.Request{Offers: appendOffers(nil, offered), Chained: body.Has("previous_response_id")}
	// llama.cpp reports every response as completed. A limit that cannot be read is for the server to refuse.
	_ = body.Read("max_output_tokens", &request.SilentLimit)
	switch {
	case body.IsTrue("background"):
		request.Unvotable = "background is true, so the reply would be fetched later, without a vote"
	case body.Has("conversation"):
		request.Unvotable = "conversation is set, so the provider would add every sample to it"
	case body.Has("prompt"):
		request.Unvotable = "prompt is set, and a stored prompt can bring tools that the provider would run for every sample"
	}
	return request, err
}

// addingItems are the items of a conversation that offer tools.
var addingItems = []string{"additional_tools", "tool_search_output"}

// MayAddTools implements protocol.Protocol.
func (Protocol) MayAddTools(body protocol.Body) bool {
	return slices.ContainsFunc(addingItems, func(kind string) bool { return bytes.Contains(body.Get("input"), []byte(kind)) })
}

// Conversation implements protocol.Protocol.
func (Protocol) Conversation(body protocol.Body) ([]tools.Message, error) {
	var instructions protocol.Content[protocol.Part]
	var input protocol.Content[struct {
		item
		Role   string                          `json:"role"`
		Output protocol.Content[protocol.Part] `json:"output"`
	}]
	if err := cmp.Or(body.Read("instructions", &instructions), body.Read("input", &input)); err != nil {
		return nil, err
	}
	conversation := protocol.AppendTexts(nil, tools.Message{Index: -1, Role: tools.System}, instructions)
	if input.Text != "" {
		conversation = append(conversation, tools.Message{Role: tools.User, Text: input.Text})
	}
	for i, it := range input.Parts {
		switch {
		case strings.HasSuffix(it.Type, "_output"):
			conversation = protocol.AppendTexts(conversation, tools.Message{Index: i, Role: tools.Result, CallID: it.CallID}, it.Output)
		case it.Type == "message" || it.Type == "":
			conversation = protocol.AppendTexts(conversation, tools.Message{Index: i, Role: protocol.RoleOf(it.Role)}, it.Content)
		case it.mayBeCall() && it.Type != "item_reference":
			conversation = append(conversation, tools.Message{Index: i, Role: tools.Assistant, Calls: []tools.Call{it.call()}})
		}
	}
	return conversation, nil
}
