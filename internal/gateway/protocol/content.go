package protocol

import (
	"github.com/merge-arbiter/arbiterd/internal/gateway/tools"
)

// Part is a part of a message's content. The protocols agree on it, as far as the gateway reads it.
type Part struct {
	Type Loose `json:"type"`
	Text Loose `json:"text"`
}

// IsText reports whether the part is words of the message's author, and not a document, an image or the like.
func (p Part) IsText() bool {
	return p.Type == "text" || p.Type == "input_text" || p.Type == "output_text"
}

// AppendTexts appends a copy of a message for each text in its content.
func AppendTexts(conversation []tools.Message, message tools.Message, content Content[Part]) []tools.Message {
	if message.Text = content.Text; message.Text != "" {
		conversation = append(conversation, message)
	}
	for _, part := range content.Parts {
		if part.IsText() {
			message.Text = string(part.Text)
			conversation = append(conversation, message)
		}
	}
	return conversation
}

// RoleOf reads a message's role. One that it does not know is a Result, so that its words never vouch.
func RoleOf(role string) tools.Role {
	switch role {
	case "system", "developer":
		return tools.System
	case "user":
		return tools.User
	case "assistant":
		return tools.Assistant
	}
	return tools.Result
}
