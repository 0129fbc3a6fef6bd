// Package starter drafts a workflow's gateway settings from the tools that an agent is offered.
package starter

import (
	"errors"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/merge-arbiter/arbiterd/internal/gateway/protocol"
	"github.com/merge-arbiter/arbiterd/internal/gateway/tools"
)

// Tool is an offer, with what an MCP server says of it.
type Tool struct {
	tools.Offer
	// ReadOnly is the server's hint, if it gave one.
	ReadOnly     *bool
	ResultSchema []byte
}

// mcpList is in camel case on the wire, and in snake case as the Python SDK dumps it.
type mcpList struct {
	NextCursor string `json:"nextCursor,case:ignore"`
	Tools      []struct {
		Name         string         `json:"name"`
		Type         string         `json:"type"` // only a model's API has this
		InputSchema  jsontext.Value `json:"inputSchema,case:ignore"`
		OutputSchema jsontext.Value `json:"outputSchema,case:ignore"`
		Annotations  struct {
			ReadOnlyHint *bool `json:"readOnlyHint,case:ignore"`
		} `json:"annotations"`
	} `json:"tools"`
}

// Read returns the tools in a saved request, in an MCP tools/list result with or without its envelope, or in a bare list.
// isPage is true if the server has said that more tools follow.
func Read(value []byte) (found []Tool, isPage bool, err error) {
	if jsontext.Value(value).Kind() == '[' {
		value = slices.Concat([]byte(`{"tools":`), value, []byte("}"))
	}
	body, err := protocol.SplitBody(value)
	if err == nil && body.Has("result") && !body.Has("tools") {
		value = body.Get("result")
		body, err = protocol.SplitBody(value)
	}
	if err != nil {
		return nil, false, err
	}
	var listed mcpList
	isMCP := json.Unmarshal(value, &listed) == nil && !body.Has("messages")
	hasSchema := false
	for _, tool := range listed.Tools {
		isMCP, hasSchema = isMCP && tool.Type == "", hasSchema || tool.InputSchema != nil
		found = append(found, Tool{tools.Offer{Name: tool.Name, Schema: tool.InputSchema}, tool.Annotations.ReadOnlyHint, tool.OutputSchema})
	}
	if !isMCP || !hasSchema {
		offers, err := protocol.Offers(body)
		if err != nil {
			return nil, false, err
		}
		found = nil
		for _, offer := range offers {
			found = append(found, Tool{Offer: offer})
		}
	}
	if slices.ContainsFunc(found, func(tool Tool) bool { return tool.Name == "" }) {
		return nil, false, errors.New("a tool has no name")
	}
	return found, listed.NextCursor != "", nil
}
