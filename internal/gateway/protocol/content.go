package protocol

import (
	"bytes"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/merge-arbiter/arbiterd/internal/gateway/tools"
)

// Part is a part of a reply's content. The protocols agree on it, as far as the gateway reads it.
type Part struct {
	Type Loose `json:"type"`
	Text Loose `json:"text"`
}

// textPart is a Part, or a struct that embeds one.
type textPart interface{ readText(*jsontext.Decoder) error }

func (p *Part) readText(d *jsontext.Decoder) error {
	p.Type = "text"
	return p.Text.UnmarshalJSONFrom(d)
}

// IsText reports whether the part is words of the message's author, and not a document, an image or the like.
func (p *Part) IsText() bool {
	return p.Type == "text" || p.Type == "input_text" || p.Type == "output_text"
}

// Block is a part of a conversation's message. Unlike a reply's, it may be a document or a search result.
type Block struct {
	Part
	Content List[Block] `json:"content"`
	// These two are a shell's.
	Stdout Loose `json:"stdout"`
	Ending List[struct {
		ExitCode jsontext.Value `json:"exit_code"` // It has none after a timeout.
	}] `json:"outcome"`
	Rest jsontext.Value `json:",embed"` //nolint:staticcheck // It does not know this option yet.
}

var (
	// documentKinds are what a message quotes from elsewhere. A block whose type ends in "_result" is one too.
	documentKinds = []Loose{"document", "compaction"}
	// opaqueKinds are the blocks, and the sources of blocks, that a model can read and the gateway cannot.
	opaqueKinds = []Loose{
		"image", "image_url", "input_image", "computer_screenshot", "input_audio", "video_url", "file", "input_file", "base64", "url",
	}
	// textMembers hold text that the model reads, at whatever depth of a block they stand.
	textMembers = []string{"text", "title", "url", "data", "source", "content", "context", "stderr", "logs", "result", "error", "message"}
	// encoded fits the start of an image or a file.
	encoded = regexp.MustCompile(`^(data:[^ ,]*,|[A-Za-z0-9+/]{256})`)
)

// AppendTo appends a copy of a message for the block's own words, and another for what the block quotes.
func (b Block) AppendTo(conversation []tools.Message, message tools.Message) []tools.Message {
	if message.Text = string(b.Text); b.IsText() {
		return append(conversation, message)
	}
	if b.Stdout != "" && message.Role == tools.Result {
		message.Failed = message.Failed || len(b.Ending) > 0 && string(b.Ending[0].ExitCode) != "0"
		message.Text, b.Stdout = string(b.Stdout), ""
		conversation = append(conversation, message)
	}
	message = b.AsDocument(message)
	if message.Opaque || message.Role == tools.Result && message.Text != "" ||
		slices.Contains(documentKinds, b.Type) || strings.HasSuffix(string(b.Type), "_result") {
		conversation = append(conversation, message)
	}
	return conversation
}

// AsDocument returns a copy of a message with all the plain text within the block, a line for each piece.
func (b Block) AsDocument(message tools.Message) tools.Message {
	texts := b.appendTexts(nil, &message.Opaque)
	message.Text, message.Document = strings.Join(slices.DeleteFunc(texts, func(text string) bool { return text == "" }), "\n"), true
	return message
}

func (b Block) appendTexts(texts []string, isOpaque *bool) []string {
	texts, *isOpaque = append(texts, string(b.Text), string(b.Stdout)), *isOpaque || slices.Contains(opaqueKinds, b.Type)
	d, name := jsontext.NewDecoder(bytes.NewBuffer(b.Rest), anyText), ""
	for token, err := d.ReadToken(); err == nil; token, err = d.ReadToken() {
		switch within, count := d.StackIndex(d.StackDepth()); {
		case token.Kind() != '"':
		case within == '{' && count%2 == 1:
			name = token.String()
		case name == "type":
			*isOpaque = *isOpaque || slices.Contains(opaqueKinds, Loose(token.String()))
		case slices.Contains(textMembers, name):
			if text := token.String(); strings.Contains(text, " ") || !encoded.MatchString(text) {
				texts = append(texts, text)
			}
		}
	}
	for _, inner := range b.Content {
		texts = inner.appendTexts(texts, isOpaque)
	}
	return texts
}

// AppendBlocks appends each block of a message. A message that has no text and no document is appended as it is.
func AppendBlocks(conversation []tools.Message, message tools.Message, blocks []Block) []tools.Message {
	before := len(conversation)
	for _, block := range blocks {
		conversation = block.AppendTo(conversation, message)
	}
	if len(conversation) == before {
		conversation = append(conversation, message)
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

// Outcome is how a tool's result says that it is an error.
type Outcome struct {
	IsError jsontext.Value `json:"is_error"`
	Status  Loose          `json:"status"`
}

// Failed reports whether the result is an error, or only a part of one that was cut short.
func (o Outcome) Failed() bool {
	return o.IsError.Kind() == 't' || o.Status == "failed" || o.Status == "error" || o.Status == "incomplete"
}
