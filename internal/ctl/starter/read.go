// Package starter drafts a workflow's gateway settings from the tools that an agent is offered.
package starter

import (
	"errors"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/merge-arbiter/arbiterd/internal/gateway/protocol"
	"github.com/merge-arbiter/arbiterd/internal/gateway/protocol/known"
	"github.com/merge-arbiter/arbiterd/internal/gateway/tools"
)

// Tool is an offer, with what an MCP server says of it.
type Tool struct {
	tools.Offer
	// ReadOnly is the server's hint, if it gave one.
	ReadOnly     *bool
	ResultSchema []byte
}

type mcpTool struct {
	Name         string         `json:"name"`
	InputSchema  jsontext.Value `json:"inputSchema"`
	OutputSchema jsontext.Value `json:"outputSchema"`
	Annotations  struct {
		ReadOnlyHint *bool `json:"readOnlyHint"`
	} `json:"annotations"`
}

// Read returns the tools in a saved request, in an MCP tools/list result with or without its envelope, or in a bare list.
func Read(value []byte) ([]Tool, error) {
	if jsontext.Value(value).Kind() == '[' {
		value = slices.Concat([]byte(`{"tools":`), value, []byte("}"))
	}
	body, err := protocol.SplitBody(value)
	if err == nil && body.Has("result") && !body.Has("tools") {
		body, err = protocol.SplitBody(body.Get("result"))
	}
	if err != nil {
		return nil, err
	}
	var found []Tool
	var listed []mcpTool
	if body.Read("tools", &listed) == nil && slices.ContainsFunc(listed, func(tool mcpTool) bool { return tool.InputSchema != nil }) {
		for _, tool := range listed {
			found = append(found, Tool{tools.Offer{Name: tool.Name, Schema: tool.InputSchema}, tool.Annotations.ReadOnlyHint, tool.OutputSchema})
		}
	} else {
		offers, err := known.SavedOffers(body)
		if err != nil {
			return nil, err
		}
		for _, offer := range offers {
			found = append(found, Tool{Offer: offer})
		}
	}
	if slices.ContainsFunc(found, func(tool Tool) bool { return tool.Name == "" }) {
		return nil, errors.New("a tool has no name")
	}
	return found, nil
}
