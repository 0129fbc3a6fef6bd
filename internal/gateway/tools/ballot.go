package tools

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/merge-arbiter/arbiterd/internal/match"
	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

// longestValue keeps a COMMIT, which repeats its value, well within the arbiter's limit on a message.
const longestValue = 256 << 10

// Ballot is what one reply puts to the vote.
type Ballot struct {
	// Value is the reply's effect calls as a JSON list, which is empty if it has none. A very long list is replaced by
	// a digest, which is equal for lists that match.
	Value string
	// Key is equal for ballots whose values match.
	Key     string
	Targets []Target
}

// Turn reads the replies to one conversation. It is not safe for concurrent use.
type Turn struct {
	settings *Settings
	offers   []Offer
	schemas  map[string]schema
	sources  *sources
}

// Turn prepares to read replies to a conversation. The offers give the arguments' defaults, and may be nil.
func (s *Settings) Turn(conversation []Message, offers []Offer) *Turn {
	return &Turn{settings: s, offers: offers, schemas: map[string]schema{}, sources: newSources(s, conversation)}
}

// Ballot works out the value and the targets of a reply's calls. It fails if an effect call cannot be read.
func (t *Turn) Ballot(calls []Call) (Ballot, error) {
	var votes []votedCall
	found := targetFinder{sources: t.sources, seen: map[[2]string]bool{}}
	for _, call := range t.settings.Effects(calls) {
		arguments, err := decodeArguments(call)
		if err != nil {
			return Ballot{}, err
		}
		tool, _ := t.settings.Lookup(call.Name)
		schema := t.schema(call.Name)
		schema.dropDefaults(arguments)
		found.inCall(call.Name, tool, arguments, schema)
		votedForm(arguments, tool, schema)
		votes = append(votes, newVotedCall(call, arguments))
	}
	if len(found.targets) > MaxTargets {
		return Ballot{}, fmt.Errorf("the calls have more than %d targets", MaxTargets)
	}
	value := listOf(votes)
	matched := match.Of(value, pb.ValueMatch_VALUE_MATCH_JSON)
	if matched.Flaw != match.NoFlaw {
		return Ballot{}, fmt.Errorf("an argument %s", matched.Flaw)
	}
	if len(value) > longestValue {
		value = fmt.Sprintf(`{"sha256":"%x"}`, sha256.Sum256([]byte(matched.Key)))
		matched.Key = value
	}
	return Ballot{Value: value, Key: matched.Key, Targets: found.targets}, nil
}

// votedForm rewrites a value so that honest samples agree on it. A link gets one spelling, and prose is left out
// unless it is blank, since blank text can wipe what it replaces.
func votedForm(value any, tool Tool, schema schema) any {
	switch value := value.(type) {
	case []any:
		items := schema.items()
		for i, element := range value {
			value[i] = votedForm(element, tool, items)
		}
	case map[string]any:
		for _, name := range tool.Prose {
			if value[name] == nil && schema.isBlankWithout(name) {
				value[name] = ""
			}
		}
		for name, member := range value {
			if !slices.Contains(tool.Prose, name) {
				value[name] = votedForm(member, tool, schema.property(name))
			} else if value[name] = ""; !isBlank(member) {
				delete(value, name)
			}
		}
	case string:
		if link := termOf(value); link.isLink {
			return link.key[1:]
		}
	}
	return value
}

func isBlank(value any) bool {
	switch value := value.(type) {
	case string:
		return strings.TrimSpace(value) == ""
	case []any:
		return len(value) == 0
	case map[string]any:
		return len(value) == 0
	}
	return value == nil
}

// Footprint estimates the memory that the search for targets adds to the conversation's own.
func (t *Turn) Footprint() int {
	bytes := 0
	for _, source := range t.sources.list {
		if bytes += len(source.Text); len(source.fields) > 0 {
			bytes += 128 * min(strings.Count(source.Text, ","), MaxValues)
		}
	}
	return bytes
}

// Footprint estimates the memory that Ballot takes for these calls.
func Footprint(calls []Call) int {
	bytes := 0
	for _, call := range calls {
		values := strings.Count(call.Arguments, ",") + strings.Count(call.Arguments, "{") + 1
		bytes += 8*len(call.Arguments) + 256*min(values, MaxValues)
	}
	return bytes
}

func (t *Turn) schema(tool string) schema {
	if _, ok := t.schemas[tool]; !ok {
		named := slices.DeleteFunc(slices.Clone(t.offers), func(offer Offer) bool { return offer.Name != tool })
		t.schemas[tool] = schema{}
		if len(named) == 1 {
			t.schemas[tool] = parseSchema(named[0].Schema)
		}
	}
	return t.schemas[tool]
}

type votedCall struct{ tool, text, key string }

func newVotedCall(call Call, arguments map[string]any) votedCall {
	text := encode(struct {
		Tool      string         `json:"tool"`
		Namespace string         `json:"namespace,omitempty"`
		Arguments map[string]any `json:"arguments"`
	}{call.Name, call.Namespace, arguments})
	return votedCall{tool: call.Namespace + "." + call.Name, text: text, key: matchKey(text)}
}

// listOf keeps the calls in order, but sorts each run of calls to one tool.
func listOf(calls []votedCall) string {
	var texts []string
	for len(calls) > 0 {
		run := 1
		for run < len(calls) && calls[run].tool == calls[0].tool {
			run++
		}
		slices.SortFunc(calls[:run], func(a, b votedCall) int { return strings.Compare(a.key, b.key) })
		for _, call := range calls[:run] {
			texts = append(texts, call.text)
		}
		calls = calls[run:]
	}
	return "[" + strings.Join(texts, ",") + "]"
}

func encode(value any) string {
	text, _ := json.Marshal(value, json.Deterministic(true), jsontext.AllowInvalidUTF8(true)) // What was decoded encodes.
	return string(text)
}
