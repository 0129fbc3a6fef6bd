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
	offers, err := protocol.Offers(body)
	if err != nil {
		return nil, false, err
	}
	var listed mcpList
	_ = json.Unmarshal(value, &listed) // A request to a model says no more than its offers do.
	for _, offer := range offers {
		if offer.Name == "" {
			return nil, false, errors.New("a tool has no name")
		}
		tool := Tool{Offer: offer}
		for _, same := range listed.Tools {
			if same.Name != offer.Name {
				continue
			}
			if tool.ReadOnly, tool.ResultSchema = same.Annotations.ReadOnlyHint, same.OutputSchema; tool.Schema == nil {
				tool.Schema = same.InputSchema
			}
		}
		found = append(found, tool)
	}
	return found, listed.NextCursor != "", nil
}
