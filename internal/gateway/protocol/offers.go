package protocol

import (
	"bytes"
	"cmp"
	"regexp"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/merge-arbiter/arbiterd/internal/gateway/tools"
)

var (
	// agentTools fits the types of the tools that the agent runs. Any other type is taken for one that the provider runs.
	agentTools = regexp.MustCompile(`^(function|custom|local_shell|apply_patch|computer|computer_use_preview|` +
		`(bash|text_editor|memory|wait|computer|computer_toolset|browser_toolset)_[0-9]+)$`)
	// readingTools fits the types of the providers' own tools that change nothing. A fetch is not among them, because
	// loading a link can be an effect, and every sample would load it.
	readingTools = regexp.MustCompile(
		`^(openrouter:)?((web|file|tool|browser|google|x)_search(_preview|_tool_[a-z0-9]+)?|advisor|clock|video_(read|metadata))(_[0-9_]+)?$`)
)

// OnlyReads reports whether a provider's tool of this type is known to change nothing.
func OnlyReads(kind string) bool { return readingTools.MatchString(kind) }

// tool is a definition in any protocol. They share one reader, because proxies take one protocol's tools in another.
type tool struct {
	Type          string         `json:"type"`
	Name          Loose          `json:"name"`
	ServerLabel   Loose          `json:"server_label"`
	MCPServerName Loose          `json:"mcp_server_name"`
	Parameters    jsontext.Value `json:"parameters"`
	InputSchema   jsontext.Value `json:"input_schema"`
	Execution     Loose          `json:"execution"`
	Environment   List[Part]     `json:"environment"`
	Tools         []tool         `json:"tools"` // of a namespace
	// Chat Completions has the definition in one of these.
	Function *tool `json:"function"`
	Custom   *tool `json:"custom"`
}

func (t *tool) isHosted() bool {
	switch t.Type {
	case "":
		return t.Name == ""
	case "shell":
		return len(t.Environment) > 0 && t.Environment[0].Type != "local"
	case "mcp": // The provider calls the server, whatever else its definition says.
		return true
	}
	return t.Execution != "client" && !agentTools.MatchString(t.Type)
}

func appendOffers(offers []tools.Offer, offered []tool) []tools.Offer {
	for _, t := range offered {
		switch {
		case t.Type == "namespace":
			offers = appendOffers(offers, t.Tools)
			continue
		case t.Type == "computer_use_preview":
			t.Name = "computer" // as its calls are named
		case t.Function != nil && t.Function.Name != "":
			t = *t.Function
		case t.Custom != nil && t.Custom.Name != "":
			t = *t.Custom
		}
		if t.Parameters == nil {
			t.Parameters = t.InputSchema
		}
		isHosted := t.isHosted()
		offers = append(offers, tools.Offer{
			Name:   string(cmp.Or(t.Name, t.ServerLabel, t.MCPServerName, Loose(t.Type))),
			Schema: t.Parameters, Hosted: isHosted, OnlyReads: isHosted && OnlyReads(t.Type),
		})
	}
	return offers
}

// addingTypes are those of the blocks and items by which a conversation offers further tools midway.
var addingTypes = []Loose{"tool_addition", "additional_tools", "tool_search_output", "configuration_update"}

// addition is a message, a block or an item, as far as it may add tools.
type addition struct {
	Type  Loose     `json:"type"`
	Tool  toolEntry `json:"tool"`
	Tools List[struct {
		tool
		// An update has these in place of a list.
		Add     []toolEntry `json:"add"`
		Replace []toolEntry `json:"replace"`
	}] `json:"tools"`
	Content List[addition] `json:"content"`
	// ToolChanges are the additions that a compaction keeps of the turns which it replaces.
	ToolChanges []addition `json:"tool_changes"`
}

// toolEntry has no definition if it only refers to a tool that is defined elsewhere.
type toolEntry struct {
	Definition List[tool] `json:"definition"`
}

func appendAdded(offered []tool, additions []addition) []tool {
	for _, a := range additions {
		if offered = appendAdded(appendAdded(offered, a.Content), a.ToolChanges); !slices.Contains(addingTypes, a.Type) {
			continue
		}
		offered = append(offered, a.Tool.Definition...)
		for _, listed := range a.Tools {
			if listed.Type != "" || listed.Name != "" {
				offered = append(offered, listed.tool)
			}
			for _, entry := range slices.Concat(listed.Add, listed.Replace) {
				offered = append(offered, entry.Definition...)
			}
		}
	}
	return offered
}

// offering returns those members of a request that may offer tools. It leaves out a conversation that cannot.
func offering(body Body, mayAddTools bool) (members Body) {
	for _, name := range []string{"tools", "functions", "mcp_servers", "web_search_options"} {
		if body.Has(name) {
			members = append(members, Member{name, body.Get(name)})
		}
	}
	for _, name := range []string{"system", "messages", "input"} {
		if mayAddTools && mentionsAddition(body.Get(name)) {
			members = append(members, Member{name, body.Get(name)})
		}
	}
	return members
}

// mentionsAddition is a quick test for JSON that may hold one of the addingTypes.
func mentionsAddition(data []byte) bool {
	if slices.ContainsFunc(addingTypes, func(word Loose) bool { return bytes.Contains(data, []byte(word)) }) {
		return true
	}
	// A word could also be spelled with an escape, from \u005f to \u007a.
	for found := true; found; {
		if _, data, found = bytes.Cut(data, []byte(`\u00`)); len(data) > 0 && '5' <= data[0] && data[0] <= '7' {
			return true
		}
	}
	return false
}

// Offers returns the tools that a request lets the model call, wherever it adds them.
func Offers(body Body) ([]tools.Offer, error) {
	body = offering(body, true)
	var offered, functions, servers []tool
	var system, messages, input List[addition]
	if err := cmp.Or(body.Read("tools", &offered), body.Read("functions", &functions), body.Read("mcp_servers", &servers),
		body.Read("system", &system), body.Read("messages", &messages), body.Read("input", &input)); err != nil {
		return nil, err
	}
	offered = appendAdded(append(offered, functions...), slices.Concat(system, messages, input))
	for _, server := range servers {
		offered = append(offered, tool{Type: "mcp", Name: server.Name})
	}
	if body.Has("web_search_options") {
		offered = append(offered, tool{Type: "web_search"})
	}
	return appendOffers(nil, offered), nil
}
