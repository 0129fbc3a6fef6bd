package tools

import "strings"

// Source is the place in a conversation where a target's value stands. It is the zero value if only the model has
// said the value, or if a pattern allows it. It shares no memory with the conversation, so it can be kept after its turn.
type Source struct {
	Role Role `json:"role,omitempty"`
	// Index is the message's place in the request, as in Message.
	Index int `json:"index"`
	// Tool is the tool whose result the message is, if that is known.
	Tool    string  `json:"tool,omitempty"`
	Excerpt Excerpt `json:"excerpt,omitzero"`
	// Obstacle is why a place that could vouch does not, where an operator would not suspect it.
	Obstacle Obstacle `json:"obstacle,omitempty"`
}

// Excerpt is a value as a message spells it, with the words on each side. All of it may be an attacker's text.
type Excerpt struct {
	Before string `json:"before"`
	Value  string `json:"value"`
	After  string `json:"after"`
}

// Obstacle is a cause that keeps a source from vouching.
type Obstacle string

// The obstacles.
const (
	NotJSON       Obstacle = "not_json"
	SeveralPaths  Obstacle = "several_paths"
	RepeatedLater Obstacle = "repeated_later"
	AfterResults  Obstacle = "after_results"
	InDocument    Obstacle = "in_document"
	Marked        Obstacle = "marked"
	InSummary     Obstacle = "in_summary"
	Relayed       Obstacle = "relayed"
	Unreadable    Obstacle = "unreadable"
)

var obstacleWords = map[Obstacle]string{
	NotJSON:       ", whose fields cannot vouch as it is not JSON",
	SeveralPaths:  ", which has that field at several paths; name one in vouches",
	RepeatedLater: ", so a later mention does not vouch for it",
	AfterResults:  ", as a user message right after results is part of them",
	InDocument:    ", in a document that it carries",
	Marked:        ", in a part that is marked <untrusted>",
	InSummary:     ", in a summary or memory of the conversation",
	Relayed:       ", in words that a model wrote",
	Unreadable:    ", whose image or file may show it, so a later mention does not vouch for it",
}

// String words the source, as in "the result of read_file". It is empty for the zero value.
func (s Source) String() string {
	switch {
	case s.Role == "":
		return ""
	case s.Role == Assistant:
		return "a reply of the model" + obstacleWords[s.Obstacle]
	case s.Role == Approved:
		return "an approval"
	case s.Role != Result:
		return "a " + string(s.Role) + " message" + obstacleWords[s.Obstacle]
	case s.Tool == "":
		return "a tool's result" + obstacleWords[s.Obstacle]
	}
	return "the result of " + s.Tool + obstacleWords[s.Obstacle]
}

// excerptBytes is the most that an excerpt has of the value, and of the text on each side.
const excerptBytes = 200

func excerptOf(text string, start, end int) Excerpt {
	// A cut may fall within a character, whose remains are dropped.
	piece := func(from, to int) string {
		return strings.Clone(strings.ToValidUTF8(text[max(from, 0):min(to, len(text))], ""))
	}
	return Excerpt{piece(start-excerptBytes, start), piece(start, min(end, start+excerptBytes)), piece(end, end+excerptBytes)}
}
