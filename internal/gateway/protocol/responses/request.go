// Package responses speaks OpenAI's Responses.
package responses

import (
	"cmp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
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
	}
	// An MCP server is called by the provider, whatever else its definition says.
	return t.Execution != "client" || t.Type == "mcp"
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
		offer := tools.Offer{Name: cmp.Or(t.Name, t.ServerLabel, t.Type), Description: string(t.Description), Schema: t.Parameters}
		if t.isHosted() {
			offer = protocol.HostedOffer(offer.Name, t.Type)
		}
		offers = append(offers, offer)
	}
	return offers
}

// Request implements protocol.Protocol.
func (p Protocol) Request(body protocol.Body) (protocol.Request, error) {
	var offered []tool
	err := body.Read("tools", &offered)
	if err == nil && p.MayAddTools(body) {
		offered, err = appendAdded(offered, body)
	}
	request := protocol.Request{Offers: appendOffers(nil, offered)}
	if body.Has("previous_response_id") {
		request.Chained = "previous_response_id"
	}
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
var addingItems = []string{"additional_tools", "tool_search_output", "configuration_update"}

// MayAddTools implements protocol.Protocol.
func (Protocol) MayAddTools(body protocol.Body) bool {
	return protocol.Mentions(body.Get("input"), addingItems...)
}

// toolList is a list of tools, or an update to one. An update's entry has no definition if it refers to an earlier one.
type toolList []tool

// UnmarshalJSONFrom implements json.UnmarshalerFrom.
func (l *toolList) UnmarshalJSONFrom(d *jsontext.Decoder) error {
	if d.PeekKind() != '{' {
		return json.UnmarshalDecode(d, (*[]tool)(l))
	}
	type entry struct {
		Definition *tool `json:"definition"`
	}
	var update struct {
		Add     []entry `json:"add"`
		Replace []entry `json:"replace"`
	}
	err := json.UnmarshalDecode(d, &update)
	for _, e := range slices.Concat(update.Add, update.Replace) {
		if e.Definition != nil {
			*l = append(*l, *e.Definition)
		}
	}
	return err
}

func appendAdded(offered []tool, body protocol.Body) ([]tool, error) {
	var input protocol.Content[struct {
		Type  protocol.Loose `json:"type"`
		Tools toolList       `json:"tools"`
	}]
	err := body.Read("input", &input)
	for _, it := range input.Parts {
		if slices.Contains(addingItems, string(it.Type)) {
			offered = append(offered, it.Tools...)
		}
	}
	return offered, err
}

// Unstored implements protocol.Protocol. The provider stores a response unless it is told not to, and the agent's next
// request may name that response, or an item of it, by its id alone.
func (Protocol) Unstored(body protocol.Body, mayWin bool) protocol.Body {
	if mayWin {
		return body
	}
	return body.With("store", false)
}

// Conversation implements protocol.Protocol.
func (Protocol) Conversation(body protocol.Body) ([]tools.Message, error) {
	var instructions protocol.Blocks
	var input protocol.Content[struct {
		callMembers
		protocol.Outcome
		Role    string          `json:"role"`
		Content protocol.Blocks `json:"content"`
		Output  protocol.Blocks `json:"output"`
		Results protocol.Blocks `json:"results"`
	}]
	if err := cmp.Or(body.Read("instructions", &instructions), body.Read("input", &input)); err != nil {
		return nil, err
	}
	var conversation []tools.Message
	if len(instructions) > 0 {
		conversation = instructions.AppendTo(nil, tools.Message{Index: -1, Role: tools.System})
	}
	if input.Text != "" {
		conversation = append(conversation, tools.Message{Role: tools.User, Text: input.Text})
	}
	for i, it := range input.Parts {
		switch {
		case strings.HasSuffix(it.Type, "_output"):
			conversation = it.Output.AppendTo(conversation, tools.Message{Index: i, Role: tools.Result, CallID: it.CallID, Failed: it.Failed()})
		case it.Type == "message" || it.Type == "" && it.Role != "":
			conversation = it.Content.AppendTo(conversation, tools.Message{Index: i, Role: protocol.RoleOf(it.Role)})
		case it.Type == "" || it.Type == "item_reference": // It stands for a part of a reply, which the provider has stored.
			conversation = append(conversation, tools.Message{Index: i, Role: tools.Assistant})
		case it.mayBeCall():
			conversation = append(conversation, tools.Message{Index: i, Role: tools.Assistant, Calls: []tools.Call{it.call()}})
		case len(it.Output)+len(it.Results) > 0: // what a tool of the provider's found
			conversation = append(conversation, tools.Message{Index: i, Role: tools.Assistant, Document: true, Text: slices.Concat(it.Output, it.Results).Text()})
		}
	}
	return conversation, nil
}
