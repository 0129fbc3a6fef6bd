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
	call    Call     // the call that a result answers
	fields  []string // the fields of a result that vouch

	words   *passage
	vouched map[string]bool // by term key
	// fieldsUnread is true of a result that should have fields that vouch, and is not JSON. It is set with vouched.
	fieldsUnread bool
}

type sighting struct {
	vouched bool
	origin  string
}

func newSources(settings *Settings, conversation []Message) *sources {
	s := &sources{found: map[string]sighting{}}
	calls := map[string]Call{}
	for _, message := range conversation {
		for _, call := range message.Calls {
			calls[call.ID] = call
		}
		if message.Role == Assistant || message.Text == "" {
			continue
		}
		next := &source{Message: message, trusted: slices.Contains(settings.vouchingRoles, message.Role)}
		if call, ok := calls[message.CallID]; ok && message.Role == Result {
			next.call = call
			if tool, _ := settings.Lookup(call.Name); !message.Failed {
				next.fields = tool.Vouches
			}
		}
		s.list = append(s.list, next)
	}
	return s
}

func (s *sources) find(t term) sighting {
	if _, ok := s.found[t.key]; !ok {
		s.found[t.key] = s.search(t)
	}
	return s.found[t.key]
}

func (s *sources) search(t term) sighting {
	for _, source := range s.list {
		if source.trusted && source.passage().has(t) || len(source.fields) > 0 && source.values()[t.key] {
			return sighting{vouched: true, origin: source.String()}
		}
	}
	// The origin only guides a reviewer. So any mention will do, such as one that follows a \n in JSON.
	for _, mentions := range []func(*passage) bool{
		func(p *passage) bool { return !t.isNumber && p.has(t) },
		func(p *passage) bool { return strings.Contains(p.folded, t.folded) },
	} {
		for _, source := range s.list {
			if mentions(source.passage()) {
				return sighting{origin: source.String() + source.obstacle()}
			}
		}
	}
	return sighting{}
}

func (s *source) String() string {
	switch {
	case s.Role != Result:
		return "a " + string(s.Role) + " message"
	case s.call.Name == "":
		return "a tool's result"
	}
	return "the result of " + s.call.Name
}

// obstacle names a cause that an operator would not suspect. The OpenAI Agents SDK sends a dict as Python prints it.
func (s *source) obstacle() string {
	if s.fieldsUnread {
		return ", whose fields cannot vouch as it is not JSON"
	}
	return ""
}

func (s *source) passage() *passage {
	if s.words == nil {
		s.words = newPassage(s.Text)
	}
	return s.words
}

// values returns the keys of the values that a result vouches for.
func (s *source) values() map[string]bool {
	if s.vouched != nil {
		return s.vouched
	}
	s.vouched = map[string]bool{}
	given, err := decodeArguments(s.call)
	if err != nil {
		return s.vouched // The result could be an echo of anything.
	}
	result, err := decode(s.Text)
	if err != nil {
		result, s.fieldsUnread = s.Text, true
	}
	anyField := slices.Contains(s.fields, AnyField)
	if _, isObject := result.(map[string]any); anyField && !isObject {
		eachValue(result, false, s.vouch)
	}
	walk(result, func(name string, value any) {
		if anyField || slices.Contains(s.fields, name) {
			eachValue(value, true, s.vouch)
		}
	})
	// Otherwise the model could launder any value, by passing it to a tool that repeats it.
	walk(given, func(name string, value any) {
		s.withdraw(name)
		eachValue(value, false, s.withdraw)
	})
	return s.vouched
}

func (s *source) vouch(value any) { s.vouched[termOf(value).key] = true }

func (s *source) withdraw(value any) {
	delete(s.vouched, termOf(value).key)
	if text, ok := value.(string); ok {
		for link := range links(text) {
			delete(s.vouched, termOf(link).key)
		}
	}
}

// eachValue visits a single value, the elements of a list and, if asked, the keys of an object.
func eachValue(value any, keys bool, visit func(any)) {
	switch value := value.(type) {
	case []any:
		for _, element := range value {
			eachValue(element, keys, visit)
		}
	case map[string]any:
		for name := range value {
			if keys {
				visit(name)
			}
		}
	default:
		visit(value)
	}
}
