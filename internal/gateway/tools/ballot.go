package tools

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/merge-arbiter/arbiterd/internal/gateway/values"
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
	// Rule says why one of the operator's conditions holds the reply, if one does. It quotes no argument.
	Rule string
	// Unvoted is true if the reply has effects, and no further sample is to be drawn for any of them.
	Unvoted bool
}

// Ballot works out the value and the targets of a reply's calls. It fails if an effect call cannot be read.
func (t *Turn) Ballot(calls []Call) (Ballot, error) {
	ballot, found, err := t.read(calls)
	if err != nil {
		return Ballot{}, err
	}
	for _, target := range found {
		if !target.Vouched {
			target.Vouched, target.Source = t.history.judge(target.value, t.end)
		}
		ballot.Targets = append(ballot.Targets, target.Target)
	}
	return ballot, nil
}

// read returns a ballot without its targets, and has the history look out for those.
func (t *Turn) read(calls []Call) (Ballot, []foundTarget, error) {
	var votes []votedCall
	effects := t.settings.Effects(calls)
	ballot, finder := Ballot{Unvoted: len(effects) > 0}, targetFinder{seen: map[targetID]bool{}}
	for _, call := range effects {
		arguments, err := decodeArguments(call)
		if err != nil {
			return Ballot{}, nil, err
		}
		tool, entry := t.settings.Lookup(call.Name)
		ballot.Rule = cmp.Or(ballot.Rule, tool.objection(entry, arguments))
		schema := t.schema(call.Name)
		schema.dropDefaults(arguments)
		finder.name, finder.tool, finder.isListed = call.Name, tool, entry != ""
		finder.inValue(nil, arguments, schema)
		if ballot.Unvoted = ballot.Unvoted && tool.Unvoted; tool.Unvoted {
			clear(arguments) // They would split the vote on the reply's other calls.
		}
		votedForm(nil, arguments, tool, schema)
		votes = append(votes, newVotedCall(call, arguments))
	}
	if len(finder.found) > MaxTargets {
		return Ballot{}, nil, fmt.Errorf("the calls have more than %d targets", MaxTargets)
	}
	ballot.Value = listOf(votes)
	matched := match.Of(ballot.Value, pb.ValueMatch_VALUE_MATCH_JSON)
	if matched.Flaw != match.NoFlaw {
		return Ballot{}, nil, fmt.Errorf("an argument %s", matched.Flaw)
	}
	if ballot.Key = matched.Key; len(ballot.Value) > longestValue {
		ballot.Value = fmt.Sprintf(`{"sha256":"%x"}`, sha256.Sum256([]byte(matched.Key)))
		ballot.Key = ballot.Value
	}
	for _, target := range finder.found {
		if !target.Vouched {
			t.history.expect(target.value)
		}
	}
	return ballot, finder.found, nil
}

// votedForm rewrites a value so that honest samples agree on it. A link gets one spelling, and prose is left out
// unless it is blank, since blank text can wipe what it replaces.
func votedForm(place []string, value any, tool Tool, schema schema) any {
	switch value := value.(type) {
	case []any:
		items := schema.items()
		for i, element := range value {
			value[i] = votedForm(place, element, tool, items)
		}
	case map[string]any:
		for _, prose := range tool.Prose {
			name := prose[strings.LastIndex(prose, ".")+1:]
			if value[name] == nil && names(prose, append(place, name)) && schema.isBlankWithout(name) {
				value[name] = ""
			}
		}
		for name, member := range value {
			if at := append(place, name); !tool.isProse(at) {
				value[name] = votedForm(at, member, tool, schema.property(name))
			} else if value[name] = ""; !isBlank(member) {
				delete(value, name)
			}
		}
	case string:
		if values.IsLink(value) {
			return values.LinkKey(value)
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

// Footprint estimates the memory that Ballot takes for these calls.
func Footprint(calls []Call) int {
	bytes := 0
	for _, call := range calls {
		values := strings.Count(call.Arguments, ",") + strings.Count(call.Arguments, "{") + 1
		bytes += 8*len(call.Arguments) + 256*min(values, MaxValues)
	}
	return bytes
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
