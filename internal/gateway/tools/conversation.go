package tools

// Role says who wrote a message.
type Role string

// The roles. A developer message is a System message.
const (
	System    Role = "system"
	User      Role = "user"
	Assistant Role = "assistant"
	// Result is a tool's result, whatever role carries it in the protocol.
	Result Role = "result"
	// Approved is no part of a request. Its text is one value that a person has approved, as in Target.Value.
	Approved Role = "approved"
)

// Message is one piece of a conversation, in no protocol's shape.
type Message struct {
	// Index is the place in the request's list of the message or item that this came from.
	// Several may share one, and a system prompt that stands outside the list has -1.
	Index int
	Role  Role
	Text  string
	Calls []Call // of an Assistant
	// CallID names the call that a Result answers: the latest one before it with this id.
	CallID string
	// Failed marks a Result that is the tool's error.
	Failed bool
	// Document marks the text of a document, a file or a search result, which is untrusted in any role.
	Document bool
	// Opaque marks a Document with content that a model can read and the gateway cannot, such as an image or a PDF.
	Opaque bool
	// Spent marks a user's answer that has approved one call, and must not vouch for others.
	Spent bool
	// Relayed has the parts of a System or User message that a model wrote.
	Relayed []Passage
}

// Passage is a part of a message's text that is not the words of the message's author.
type Passage struct {
	Start, End int
	// Vouches reports whether the passage still vouches for the value with this key. Nil stands for none.
	Vouches func(key string) bool
}

// Continues reports whether a message is part of the same reply of the model as the one before it. An empty message,
// such as a result with no text, shows only as a gap in the indexes, and still parts two replies.
func (m Message) Continues(before Message) bool {
	return m.Role == Assistant && before.Role == Assistant && m.Index <= before.Index+1
}

// Call is a tool call that a model asked for.
type Call struct {
	ID   string `json:"id"`
	Name string `json:"name"`
	// Namespace tells apart tools that share a name.
	Namespace string `json:"namespace,omitempty"`
	// Arguments is JSON text as the model wrote it, so it may be broken.
	Arguments string `json:"arguments"`
	// UnknownKind marks a part of a reply that may be a call, but of a kind that cannot be read. Name is that kind.
	UnknownKind bool `json:"unknown_kind,omitzero"`
}

// Offer is a tool that a request lets the model call.
type Offer struct {
	Name string
	// Schema is the JSON Schema of its arguments, if it has one.
	Schema []byte
	// Hosted is true if the provider runs the tool itself.
	Hosted bool
	// OnlyReads is true of a hosted tool that is known to change nothing, such as a web search.
	OnlyReads bool
}
