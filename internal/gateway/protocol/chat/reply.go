package chat

import (
	"cmp"
	"errors"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/merge-arbiter/arbiterd/internal/gateway/protocol"
	"github.com/merge-arbiter/arbiterd/internal/gateway/tools"
)

// completion is a reply, or a chunk of one.
type completion struct {
	ID      protocol.Loose `json:"id"`
	Model   protocol.Loose `json:"model"`
	Choices []choice       `json:"choices"`
	Usage   jsontext.Value `json:"usage"`
	Error   jsontext.Value `json:"error"`
}

type choice struct {
	Index        int            `json:"index"`
	Message      message        `json:"message"`
	Delta        message        `json:"delta"`
	FinishReason protocol.Loose `json:"finish_reason"`
}

type message struct {
	Content      protocol.Content[protocol.Part] `json:"content"`
	Refusal      protocol.Loose                  `json:"refusal"`
	ToolCalls    []toolCall                      `json:"tool_calls"`
	FunctionCall *function                       `json:"function_call"`

	// Compatible servers give reasoning under these names.
	Reasoning        protocol.Loose             `json:"reasoning"`
	ReasoningContent protocol.Loose             `json:"reasoning_content"`
	ReasoningDetails protocol.Content[struct{}] `json:"reasoning_details"`
	ThinkingBlocks   protocol.Content[struct{}] `json:"thinking_blocks"`
	ExtraContent     jsontext.Value             `json:"extra_content"`
}

type toolCall struct {
	Index    *int      `json:"index"`
	ID       string    `json:"id"`
	Type     string    `json:"type"`
	Function *function `json:"function"`
	Custom   *function `json:"custom"`
	// ExtraContent holds Gemini's signature of its reasoning.
	ExtraContent jsontext.Value `json:"extra_content"`
}

type function struct {
	Name      string             `json:"name"`
	Arguments protocol.Arguments `json:"arguments"`
	Input     protocol.Arguments `json:"input"`
}

// functionCallID stands in for the id that the older function_call lacks.
func functionCallID(name string) string { return "function:" + name }

func (m *message) hasCalls() bool {
	return len(m.ToolCalls) > 0 || m.FunctionCall != nil && *m.FunctionCall != function{}
}

func (m *message) calls() ([]tools.Call, error) {
	var calls []tools.Call
	for _, c := range m.ToolCalls {
		call, err := c.call()
		if err != nil {
			return nil, err
		}
		calls = append(calls, call)
	}
	if f := m.FunctionCall; f != nil && *f != (function{}) {
		if len(calls) > 0 {
			return nil, errors.New("it has both tool_calls and a function_call")
		}
		calls = append(calls, tools.Call{ID: functionCallID(f.Name), Name: f.Name, Arguments: string(f.Arguments)})
	}
	return calls, nil
}

func (c toolCall) call() (tools.Call, error) {
	switch {
	case c.Function != nil && c.Custom == nil && cmp.Or(c.Type, "function") == "function":
		return tools.Call{ID: c.ID, Name: c.Function.Name, Arguments: string(c.Function.Arguments)}, nil
	case c.Custom != nil && c.Function == nil && cmp.Or(c.Type, "custom") == "custom":
		return tools.Call{ID: c.ID, Name: c.Custom.Name, Arguments: c.Custom.Input.AsInput()}, nil
	case c.Function == nil && c.Custom == nil:
		return tools.Call{ID: c.ID, Name: c.Type, UnknownKind: true}, nil
	}
	return tools.Call{}, errors.New("a tool call's type does not fit its content")
}

// addTo records all of a choice but its calls, and reports whether it had any words.
func (c *choice) addTo(reply *protocol.Reply, m *message) bool {
	before := reply.Words.Characters
	reasoning := cmp.Or(m.ReasoningContent, m.Reasoning)
	reply.Words.Add(reasoning + protocol.Loose(m.Content.Text) + m.Refusal)
	for _, part := range m.Content.Parts {
		reply.Words.Add(part.Text)
		reply.HasState = reply.HasState || !part.IsText()
	}
	// Even plain reasoning is state: frameworks send it back, and some providers refuse a message that has it.
	reply.HasState = reply.HasState || reasoning != "" || len(m.ReasoningDetails.Parts)+len(m.ThinkingBlocks.Parts) > 0 || protocol.IsSet(m.ExtraContent)
	for _, call := range m.ToolCalls {
		reply.HasState = reply.HasState || protocol.IsSet(call.ExtraContent)
	}
	reply.StoppedFor(string(c.FinishReason))
	if m.Refusal != "" {
		reply.Refused()
	}
	return reply.Words.Characters > before
}

func (c *completion) addTo(reply *protocol.Reply) {
	reply.ID, reply.Model = cmp.Or(reply.ID, string(c.ID)), cmp.Or(reply.Model, string(c.Model))
	if protocol.IsSet(c.Usage) {
		reply.Usage = protocol.Usage(c.Usage)
	}
}

const severalChoices = "it has several choices"

// Reply implements protocol.Protocol.
func (Protocol) Reply(body []byte) (protocol.Reply, error) {
	var reply protocol.Reply
	whole, err := protocol.ReadReply[completion](body)
	if err != nil {
		return reply, err
	}
	whole.addTo(&reply)
	for _, choice := range whole.Choices {
		calls, err := choice.Message.calls()
		if err != nil {
			return reply, err
		}
		if choice.Delta.hasCalls() {
			return reply, errors.New("it has a call in a delta, but is not streamed")
		}
		choice.addTo(&reply, &choice.Message)
		reply.Calls = append(reply.Calls, calls...)
	}
	if len(whole.Choices) > 1 {
		reply.Flaw = severalChoices
	}
	reply.Failed = len(whole.Choices) == 0 || protocol.IsSet(whole.Error)
	return reply, nil
}

// Say implements protocol.Protocol.
func (Protocol) Say(inPlaceOf protocol.Reply, text string) []byte {
	reply := envelope("chat.completion", protocol.NewID("chatcmpl-"), inPlaceOf.Model, protocol.Object{
		"message": protocol.Object{"role": "assistant", "content": text}, "finish_reason": "stop",
	})
	reply["usage"] = inPlaceOf.Usage.Or(`{"prompt_tokens":0,"completion_tokens":0,"total_tokens":0}`)
	return protocol.Encode(reply)
}

func envelope(object, id, model string, choice protocol.Object) protocol.Object {
	choice["index"] = 0
	return protocol.Object{"id": id, "object": object, "created": time.Now().Unix(), "model": model, "choices": []any{choice}}
}
