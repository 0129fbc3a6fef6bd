package tools

import "slices"

// entry is a text of a conversation, with what is known of who wrote it.
type entry struct {
	// position is the entry's place among the messages. That of an approved value is before them all.
	position int
	source   Source // without an excerpt
	text     string
	// isTrusted is true if its words vouch, but for those in its passages.
	isTrusted bool
	passages  []foreignPassage
	// isAnswer is true of a trusted user's message after a reply. If it is only one value, it confirms that value.
	isAnswer bool

	calls  []Call   // the call that a result answers or, if several have its id, all those that it may answer
	fields []string // the fields of a result that vouch
}

type foreignPassage struct {
	Passage
	obstacle Obstacle
}

// entriesOf says whose words each message is. Its role alone does not show that.
func entriesOf(settings *Settings, conversation []Message) (entries []*entry) {
	var approved []*entry
	var lastResult *Source // nil unless results have come since the model's last reply
	var unreadable *entry  // nil unless a tool has returned an image or a file since then
	var ofReply map[string][]Call
	trusted := map[Source][]*entry{} // the parts of each trusted message
	calls, hasReply := map[string][]Call{}, false
	for i, m := range conversation {
		e := &entry{position: i, source: Source{Role: m.Role, Index: m.Index}, text: m.Text}
		switch {
		case m.Role == Approved:
			e.position, e.isTrusted = -1, true
			approved = append(approved, e)
			continue
		case m.Role == Assistant:
			if unreadable != nil {
				// Only now can the user be repeating what it shows.
				unreadable.position = i
				entries, unreadable = append(entries, unreadable), nil
			}
			if i == 0 || !m.Continues(conversation[i-1]) {
				ofReply = map[string][]Call{}
			}
			for _, call := range m.Calls {
				ofReply[call.ID] = append(ofReply[call.ID], call)
				calls[call.ID] = ofReply[call.ID]
				entries = append(entries, &entry{position: i, source: e.source, text: call.Arguments})
			}
			if lastResult, hasReply = nil, true; m.Document {
				e.source.Role = Result // of a tool that the provider runs
			} else if opensFrame(m.Text) {
				e.source.Obstacle = InSummary
			}
		case m.Role == Result:
			e.answer(settings, m, calls[m.CallID])
			lastResult = &e.source
		case m.Role == User && lastResult != nil:
			// This is where frameworks put the files that a tool returns.
			e.source = Source{Role: Result, Index: m.Index, Tool: lastResult.Tool, Obstacle: AfterResults}
		case m.Document:
			e.source.Obstacle = InDocument
		case !m.Spent && slices.Contains(settings.vouchingRoles, m.Role):
			e.isTrusted, e.isAnswer = true, hasReply && m.Role == User && trusted[e.source] == nil
			trusted[e.source] = append(trusted[e.source], e)
			for _, passage := range m.Relayed {
				e.passages = append(e.passages, foreignPassage{passage, Relayed})
			}
		}
		if m.Opaque && e.source.Role == Result && unreadable == nil {
			unreadable = &entry{source: e.source}
			unreadable.source.Obstacle = Unreadable
		}
		if e.text != "" {
			entries = append(entries, e)
		}
	}
	for _, parts := range trusted {
		parts[0].isAnswer = parts[0].isAnswer && len(parts) == 1
		markFramed(parts)
	}
	return append(approved, entries...)
}

func (e *entry) answer(settings *Settings, result Message, calls []Call) {
	// Some servers give every call one id, or none. One tool's result must not pass for another's then.
	if len(calls) == 0 || slices.ContainsFunc(calls, func(call Call) bool { return call.Name != calls[0].Name }) {
		return
	}
	e.calls, e.source.Tool = calls, calls[0].Name
	if tool, _ := settings.Lookup(calls[0].Name); !result.Failed && !result.Document {
		e.fields = tool.Vouches
	}
}

// vouchesAt reports whether the entry vouches for the value that stands at a place in it, or else what prevents that.
func (e *entry) vouchesAt(keys []string, start, end int) (bool, Obstacle) {
	for _, p := range e.passages {
		if start < p.End && p.Start < end && (p.Vouches == nil || !slices.ContainsFunc(keys, p.Vouches)) {
			return false, p.obstacle
		}
	}
	return e.isTrusted, e.source.Obstacle
}
