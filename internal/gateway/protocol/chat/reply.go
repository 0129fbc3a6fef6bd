package chat

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/merge-arbiter/arbiterd/internal/gateway/protocol"
)

// completion is a reply, whose choices have a message, or a chunk, whose choices have a delta. Of the other of those
// two members it reads only the calls, which must not be there.
type completion[Message, Delta any] struct {
	ID      protocol.Loose           `json:"id"`
	Model   protocol.Loose           `json:"model"`
	Choices []choice[Message, Delta] `json:"choices"`
	Usage   jsontext.Value           `json:"usage"`
	Error   jsontext.Value           `json:"error"`
}

type choice[Message, Delta any] struct {
	Index        int            `json:"index"`
	Message      Message        `json:"message"`
	Delta        Delta          `json:"delta"`
	FinishReason protocol.Loose `json:"finish_reason"`
	Error        jsontext.Value `json:"error"` // as OpenRouter reports a provider's
}

type message struct {
	callMembers
	Content protocol.List[protocol.Part] `json:"content"`
	Refusal protocol.Loose               `json:"refusal"`

	// Compatible servers give reasoning under these names.
	Reasoning        protocol.Loose          `json:"reasoning"`
	ReasoningContent protocol.Loose          `json:"reasoning_content"`
	ReasoningDetails protocol.List[struct{}] `json:"reasoning_details"`
	ThinkingBlocks   protocol.List[struct{}] `json:"thinking_blocks"`
	ExtraContent     jsontext.Value          `json:"extra_content"`
}

// hasState is true even of plain reasoning: frameworks send it back, and some providers refuse a message that has it.
func (m *message) hasState() bool {
	return m.Reasoning+m.ReasoningContent != "" || len(m.ReasoningDetails)+len(m.ThinkingBlocks) > 0 ||
		protocol.IsSet(m.ExtraContent) || slices.ContainsFunc(m.Content, func(part protocol.Part) bool { return !part.IsText() })
}

// addTo records all of a choice but its calls.
func (c *choice[_, _]) addTo(reply *protocol.Reply, m *message) {
	reply.Words.AddReasoning(cmp.Or(m.ReasoningContent, m.Reasoning))
	reply.Words.AddText(m.Refusal)
	for _, part := range m.Content {
		reply.Words.AddText(part.Text)
	}
	reply.HasState = reply.HasState || m.hasState() || slices.ContainsFunc(m.ToolCalls, toolCall.isSigned)
	reply.Failed = reply.Failed || !protocol.IsEmpty(c.Error)
	reply.StoppedFor(string(c.FinishReason))
	if m.Refusal != "" {
		reply.Refused()
	}
}

func (c *completion[_, _]) addTo(reply *protocol.Reply) {
	reply.ID, reply.Model = cmp.Or(reply.ID, string(c.ID)), cmp.Or(reply.Model, string(c.Model))
	if protocol.IsSet(c.Usage) {
		reply.Usage = protocol.Usage(c.Usage)
	}
}

const severalChoices = "it has several choices"

// Read implements protocol.Protocol.
func (Protocol) Read(body []byte, reply *protocol.Reply) error {
	whole, err := protocol.ReadReply[completion[message, callMembers]](body)
	if err != nil {
		return err
	}
	whole.addTo(reply)
	irregular := false
	for i := range whole.Choices {
		choice, m := &whole.Choices[i], &whole.Choices[i].Message
		if choice.Delta.hasCalls() {
			return errors.New("it has a call in a delta, but is not streamed")
		}
		irregular = m.tidy() || m.FunctionCall != nil && len(m.ToolCalls) > 0 || irregular
		calls, err := m.calls()
		if err != nil {
			return err
		}
		choice.addTo(reply, m)
		reply.Calls = append(reply.Calls, calls...)
	}
	if len(whole.Choices) > 1 {
		reply.Flaw = severalChoices
	}
	reply.Failed = reply.Failed || len(whole.Choices) == 0 || !protocol.IsEmpty(whole.Error)
	if reply.Recording.Body = body; irregular && len(reply.Calls) > 0 {
		reply.Recording.Body = editChoices(body, "message", func(i int) protocol.Object { return whole.Choices[i].Message.changes() })
	}
	return nil
}

// editChoices edits the message or the delta of each choice, in a completion that has been read.
func editChoices(data []byte, member string, changes func(place int) protocol.Object) []byte {
	raw, _ := protocol.ReadReply[struct {
		Choices []map[string]jsontext.Value `json:"choices"`
	}](data)
	for i, choice := range raw.Choices {
		if protocol.IsSet(choice[member]) {
			choice[member] = protocol.Edit(choice[member], changes(i))
		}
	}
	return protocol.Edit(data, protocol.Object{"choices": raw.Choices})
}

// Say implements protocol.Protocol.
func (Protocol) Say(inPlaceOf *protocol.Reply, text string) []byte {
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
