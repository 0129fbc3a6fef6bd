package tools

import (
	"regexp"
	"slices"
	"strings"
)

// frame is the words between which a framework pastes what the user did not write. Some have no closing words.
// An opening that is also common in code or prose, as in "#include <memory>", must start a line.
type frame struct {
	opening, closing string
	obstacle         Obstacle
}

var frames = []frame{
	{"Here is a summary of the conversation to date", "", InSummary},                    // LangChain
	{"You are in the middle of a conversation that has been summarized", "", InSummary}, // Deep Agents
	{"Summary of the conversation so far:", "", InSummary},                              // LangMem
	{"Summary of conversation earlier:", "", InSummary},                                 // LangGraph's guide
	{"Another language model started to solve this problem", "", InSummary},             // Codex
	{"For context, here is the conversation so far", "", InSummary},                     // OpenAI Agents SDK
	{"This session is being continued from a previous conversation", "", InSummary},     // Claude Code
	{"The conversation history before this point was compacted into", "", InSummary},    // pi
	{"Summary of earlier conversation (compacted):", "", InSummary},                     // Agno
	{"For context: below is a transcript of what another agent did", "", InSummary},     // Google ADK

	{"\n<summary>\n", "</summary>", InSummary},                                               // CrewAI
	{"<pyai:conversation_summary>", "</pyai:conversation_summary>", InSummary},               // Pydantic AI
	{"<summary_of_previous_interactions>", "</summary_of_previous_interactions>", InSummary}, // Agno
	{"<state_snapshot>\n", "</state_snapshot>", InSummary},                                   // Qwen Code

	{"= MEMORY_SUMMARY BEGINS =", "= MEMORY_SUMMARY ENDS =", InSummary},                            // OpenAI Agents SDK
	{"<agent_memory>\n", "</agent_memory>", InSummary},                                             // Deep Agents
	{"\n<memory>\n", "</memory>", InSummary},                                                       // LlamaIndex, Strands
	{"<PAST_CONVERSATIONS>", "</PAST_CONVERSATIONS>", InSummary},                                   // Google ADK
	{"<memories_from_previous_interactions>", "</memories_from_previous_interactions>", InSummary}, // Agno
	{"Relevant memories:\n", "", InSummary},                                                        // CrewAI

	{"-----BEGIN FILE id=", "-----END FILE id=", InDocument}, // Pydantic AI
	{"\nObservation:\n", "", InDocument},                     // smolagents, for a tool's result
}

var untrustedTag = regexp.MustCompile(`<(/?)(?i:untrusted)(\s[^<>]*)?>`)

// markFramed finds the framed and the marked text in the parts of one message. Each kind runs from its first opening
// to its last closing, so that nothing within can end it early. If it is left open, it runs to the message's end.
func markFramed(parts []*entry) {
	texts := []string{""}
	for _, part := range parts {
		texts = append(texts, part.text)
	}
	message := strings.Join(texts, "\n") // Each part starts a line.
	mark := func(start, end int, obstacle Obstacle) {
		for _, part := range parts {
			if start, end = start-1, end-1; start < len(part.text) && end > 0 {
				part.passages = append(part.passages, foreignPassage{Passage{Start: start, End: end}, obstacle})
			}
			start, end = start-len(part.text), end-len(part.text)
		}
	}
	start, end := len(message), len(message)
	for _, tag := range untrustedTag.FindAllStringSubmatchIndex(message, -1) {
		if isClosing := tag[3] > tag[2]; isClosing {
			end = tag[1]
		} else {
			start, end = min(start, tag[0]), len(message)
		}
	}
	mark(start, end, Marked)
	for _, frame := range frames {
		if start = strings.Index(message, frame.opening); start < 0 {
			continue
		}
		if end = strings.LastIndex(message, frame.closing); end < strings.LastIndex(message, strings.TrimPrefix(frame.opening, "\n")) {
			end = len(message)
		}
		mark(start, end, frame.obstacle)
	}
}

func opensFrame(text string) bool {
	return slices.ContainsFunc(frames, func(f frame) bool { return strings.HasPrefix(text, strings.TrimPrefix(f.opening, "\n")) })
}
