package protocol

import (
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/merge-arbiter/arbiterd/internal/gateway/tools"
)

// Part is a part of a reply's content. The protocols agree on it, as far as the gateway reads it.
type Part struct {
	Type Loose `json:"type"`
	Text Loose `json:"text"`
}

// IsText reports whether the part is words of the message's author, and not a document, an image or the like.
func (p Part) IsText() bool {
	return p.Type == "text" || p.Type == "input_text" || p.Type == "output_text"
}

// Block is a part of a conversation's message. Unlike a reply's, it may be a document or a search result.
type Block struct {
	Part
	Title   Loose  `json:"title"`
	URL     Loose  `json:"url"`
	Data    Loose  `json:"data"`
	Stdout  Loose  `json:"stdout"` // of a shell
	Source  Blocks `json:"source"`
	Content Blocks `json:"content"`
}

// Blocks is a list of blocks. A string reads as one block of text, and an object as one block.
type Blocks []Block

// UnmarshalJSONFrom implements json.UnmarshalerFrom.
func (b *Blocks) UnmarshalJSONFrom(d *jsontext.Decoder) error {
	switch d.PeekKind() {
	case '"':
		*b = Blocks{{Part: Part{Type: "text"}}}
		return json.UnmarshalDecode(d, &(*b)[0].Text)
	case '{':
		*b = Blocks{{}}
		return json.UnmarshalDecode(d, &(*b)[0])
	case '[':
		return json.UnmarshalDecode(d, (*[]Block)(b))
	}
	return d.SkipValue()
}

// documentKinds are what a message quotes from elsewhere. A block whose type ends in "_result" is one too.
var documentKinds = []Loose{"document", "file", "input_file", "compaction"}

// AppendTo appends a copy of a message with the block's text, if the block is text or a document.
func (b *Block) AppendTo(conversation []tools.Message, message tools.Message) []tools.Message {
	switch {
	case b.IsText():
		message.Text = string(b.Text)
	case b.Stdout != "" && message.Role == tools.Result:
		message.Text = string(b.Stdout)
	case slices.Contains(documentKinds, b.Type) || strings.HasSuffix(string(b.Type), "_result"):
		message.Text, message.Document = Blocks{*b}.Text(), true
	default:
		return conversation
	}
	return append(conversation, message)
}

// AppendTo appends a copy of a message for each text and document. A message that has neither is appended as it is.
func (b Blocks) AppendTo(conversation []tools.Message, message tools.Message) []tools.Message {
	before := len(conversation)
	for i := range b {
		conversation = b[i].AppendTo(conversation, message)
	}
	if len(conversation) == before {
		conversation = append(conversation, message)
	}
	return conversation
}

// Text returns all the plain text within the blocks, a line for each piece.
func (b Blocks) Text() string { return strings.Join(b.appendTexts(nil), "\n") }

func (b Blocks) appendTexts(texts []string) []string {
	for _, block := range b {
		if !block.IsText() {
			block.Data = "" // It is encoded.
		}
		for _, text := range []Loose{block.Title, block.URL, block.Text, block.Data, block.Stdout} {
			if text != "" {
				texts = append(texts, string(text))
			}
		}
		texts = block.Content.appendTexts(block.Source.appendTexts(texts))
	}
	return texts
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
