package chat

import (
	"cmp"
	"errors"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/merge-arbiter/arbiterd/internal/gateway/protocol"
	"github.com/merge-arbiter/arbiterd/internal/gateway/tools"
)

// callMembers are where a message has its calls, or a chunk has pieces of them.
type callMembers struct {
	ToolCalls    []toolCall `json:"tool_calls,omitempty"`
	FunctionCall *function  `json:"function_call,omitzero"` // the older form
}

type toolCall struct {
	Index    *int      `json:"index,omitzero"`
	ID       string    `json:"id"`
	Type     string    `json:"type"`
	Function *function `json:"function,omitzero"`
	Custom   *function `json:"custom,omitzero"`
	// Rest is all other members, such as Gemini's signature of its reasoning.
	Rest map[string]jsontext.Value `json:",embed"` //nolint:staticcheck // It does not know this option yet.
}

type function struct {
	Name      string         `json:"name"`
	Arguments jsontext.Value `json:"arguments,omitzero"`
	Input     jsontext.Value `json:"input,omitzero"` // of a custom tool
}

// functionCallID stands in for the id that the older function_call lacks.
func functionCallID(name string) string { return "function:" + name }

func (f *function) isEmpty() bool {
	return f == nil || f.Name == "" && protocol.ArgumentsOf(f.Arguments) == "" && protocol.ArgumentsOf(f.Input) == ""
}

func (c toolCall) isEmpty() bool {
	// A member that the gateway does not know may be a call to some client.
	for _, value := range c.Rest {
		if !protocol.IsEmpty(value) {
			return false
		}
	}
	return c.Function.isEmpty() && c.Custom.isEmpty() && c.ID == "" && slices.Contains([]string{"", "function", "custom"}, c.Type)
}

func (c toolCall) isSigned() bool { return protocol.IsSet(c.Rest["extra_content"]) }

// tidy drops the empty members that some servers put beside the real one, and spells arguments as a string.
// It reports whether that changed anything.
func (m *callMembers) tidy() (changed bool) {
	tidyFunction := func(f *function) *function {
		switch {
		case f == nil:
		case f.isEmpty():
			f, changed = nil, true
		case f.Arguments.Kind() == '{':
			f.Arguments, changed = protocol.Encode(string(f.Arguments)), true
		}
		return f
	}
	count := len(m.ToolCalls)
	m.ToolCalls, m.FunctionCall = slices.DeleteFunc(m.ToolCalls, toolCall.isEmpty), tidyFunction(m.FunctionCall)
	for i := range m.ToolCalls {
		call := &m.ToolCalls[i]
		call.Function, call.Custom = tidyFunction(call.Function), tidyFunction(call.Custom)
	}
	return changed || len(m.ToolCalls) < count
}

func (m *callMembers) hasCalls() bool {
	return !m.FunctionCall.isEmpty() || slices.ContainsFunc(m.ToolCalls, func(call toolCall) bool { return !call.isEmpty() })
}

// calls reads whole calls. It drops a function_call that only repeats the first tool call, for older clients.
func (m *callMembers) calls() ([]tools.Call, error) {
	var calls []tools.Call
	for _, c := range m.ToolCalls {
		call, err := c.call()
		if err != nil {
			return nil, err
		}
		calls = append(calls, call)
	}
	f := m.FunctionCall
	if f.isEmpty() {
		return calls, nil
	}
	older := tools.Call{ID: functionCallID(f.Name), Name: f.Name, Arguments: string(protocol.ArgumentsOf(f.Arguments))}
	switch {
	case len(calls) == 0:
		return []tools.Call{older}, nil
	case calls[0].Name != older.Name || calls[0].Arguments != older.Arguments:
		return nil, errors.New("it has both tool_calls and another function_call")
	}
	m.FunctionCall = nil
	return calls, nil
}

func (c toolCall) call() (tools.Call, error) {
	switch isFunction, isCustom := !c.Function.isEmpty(), !c.Custom.isEmpty(); {
	case isFunction && !isCustom && cmp.Or(c.Type, "function") == "function":
		return tools.Call{ID: c.ID, Name: c.Function.Name, Arguments: string(protocol.ArgumentsOf(c.Function.Arguments))}, nil
	case isCustom && !isFunction && cmp.Or(c.Type, "custom") == "custom":
		return tools.Call{ID: c.ID, Name: c.Custom.Name, Arguments: protocol.ArgumentsOf(c.Custom.Input).AsInput()}, nil
	case !isFunction && !isCustom:
		return tools.Call{ID: c.ID, Name: c.Type, UnknownKind: true}, nil
	}
	return tools.Call{}, errors.New("a tool call's type does not fit its content")
}

// changes are those by which an edit gives a message just these calls.
func (m *callMembers) changes() protocol.Object {
	changes := protocol.Object{"tool_calls": nil, "function_call": nil}
	for i := range m.ToolCalls {
		if call := &m.ToolCalls[i]; call.Custom != nil {
			call.Type = cmp.Or(call.Type, "custom")
		} else {
			call.Type = cmp.Or(call.Type, "function")
		}
		changes["tool_calls"] = m.ToolCalls
	}
	if m.FunctionCall != nil {
		changes["function_call"] = m.FunctionCall
	}
	return changes
}
