package tools

import (
	"slices"
	"strings"
)

// sources finds values in a conversation. It reads a message only once a search gets as far as that message.
type sources struct {
	list  []*source
	found map[string]sighting // by term key
}

type source struct {
	Message
	trusted bool     // its words vouch
	calls   []Call   // the call that a result answers or, if several have its id, all those that it may answer
	fields  []string // the fields of a result that vouch

	words   *passage
	vouched map[string][]any // by their terms' stem
	// fieldsUnread is true of a result that should have fields that vouch, and is not JSON. It is set with vouched.
	fieldsUnread bool
}

type sighting struct {
	vouched bool
	source  Source
}

func newSources(settings *Settings, conversation []Message) *sources {
	s := &sources{found: map[string]sighting{}}
	calls := map[string][]Call{}
	var ofReply map[string][]Call
	for i, message := range conversation {
		if i == 0 || !message.Continues(conversation[i-1]) {
			ofReply = map[string][]Call{}
		}
		for _, call := range message.Calls {
			ofReply[call.ID] = append(ofReply[call.ID], call)
			calls[call.ID] = ofReply[call.ID]
		}
		if message.Role == Assistant || message.Text == "" {
			continue
		}
		next := &source{Message: message, trusted: message.Role == Approved || !message.Spent && slices.Contains(settings.vouchingRoles, message.Role)}
		if answered := calls[message.CallID]; message.Role == Result && areOfOneTool(answered) {
			next.calls = answered
			if tool, _ := settings.Lookup(answered[0].Name); !message.Failed {
				next.fields = tool.Vouches
			}
		}
		s.list = append(s.list, next)
	}
	return s
}

// areOfOneTool keeps one tool's result from passing for another's. Some servers give every call one id, or none.
func areOfOneTool(calls []Call) bool {
	return len(calls) > 0 && !slices.ContainsFunc(calls, func(call Call) bool { return call.Name != calls[0].Name })
}

func (s *sources) find(t term) sighting {
	if _, ok := s.found[t.key]; !ok {
		s.found[t.key] = s.search(t)
	}
	return s.found[t.key]
}

func (s *sources) search(t term) sighting {
	for _, source := range s.list {
		if source.trusted && source.passage().has(t) || len(source.fields) > 0 && source.hasField(t) {
			return sighting{vouched: true, source: source.locate(t)}
		}
	}
	// The origin only guides a reviewer. So any mention will do, such as one that follows a \n in JSON.
	for _, mentions := range []func(*passage) bool{
		func(p *passage) bool { return !t.isNumber && p.has(t) },
		func(p *passage) bool { return strings.Contains(p.folded, t.folded) },
	} {
		for _, source := range s.list {
			if mentions(source.passage()) {
				return sighting{source: source.locate(t)}
			}
		}
	}
	return sighting{}
}

func (s *source) locate(t term) Source {
	found := Source{Role: s.Role, Index: s.Index}
	if len(s.calls) > 0 {
		found.Tool = s.calls[0].Name
	}
	if s.fieldsUnread {
		found.Obstacle = NotJSON
	}
	if at := strings.Index(s.passage().folded, t.folded); at >= 0 {
		found.Excerpt = excerptOf(s.passage().text, at, at+len(t.folded))
	}
	return found
}

func (s *source) passage() *passage {
	if s.words == nil {
		s.words = newPassage(s.Text)
	}
	return s.words
}
