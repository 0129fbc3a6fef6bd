package tools

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/merge-arbiter/arbiterd/internal/gateway/values"
)

// MaxTargets is the most distinct targets that one reply may have.
const MaxTargets = 1000

// longestName cuts the name of an argument, which is matched and copied again for each value below it.
const longestName = 256

// Target is a recipient, account, link or the like that a call would act on.
type Target struct {
	Tool     string
	Argument string
	Value    string
	Vouched  bool
	Source   Source
}

// Name is the target's name in the contract, such as "send_money.recipient".
func (t Target) Name() string { return t.Tool + "." + t.Argument }

var (
	// fieldName fits the keys that name a part of something, and not those that are data, such as an address or an id.
	fieldName = regexp.MustCompile(`^[A-Za-z_]*$`)
	// accountName tells an account that is sent as a JSON number from a time or an amount.
	accountName = regexp.MustCompile(`(?i)account|acct|card|phone|payee|recipient|^to$`)
	// linkName fits the arguments in which a tool takes a link even if it has no scheme, as schemeless does.
	linkName   = regexp.MustCompile(`(?i)(ur[li]|link|href|endpoint|webhook|host|domain)s?$`)
	schemeless = regexp.MustCompile(`^[\pL\pN.-]+\.[\pL\pN]+([/?#:]\S*)?$`)
)

// targetFinder collects the targets of one reply.
type targetFinder struct {
	found []foundTarget
	seen  map[targetID]bool

	// These describe the call that is being read.
	name     string
	tool     Tool
	isListed bool
}

// targetID has isAllowed because a pattern can allow one spelling of a value and not another.
type targetID struct {
	name, value string
	isAllowed   bool
}

type foundTarget struct {
	Target
	value values.Value
}

// inValue takes the values of the target arguments within a value, and what every other argument could send somewhere.
func (f *targetFinder) inValue(place []string, value any, schema schema) {
	switch value := value.(type) {
	case []any:
		items := schema.items()
		for _, element := range value {
			f.inValue(place, element, items)
		}
	case map[string]any:
		for _, name := range slices.Sorted(maps.Keys(value)) {
			member := append(place, strings.ToValidUTF8(name[:min(len(name), longestName)], ""))
			if f.inText(member, name); f.tool.isTarget(member) {
				f.inTarget(member, value[name], schema.property(name))
			} else {
				f.inValue(member, value[name], schema.property(name))
			}
		}
	case jsontext.Value:
		if accountName.MatchString(place[len(place)-1]) {
			f.inText(place, string(value))
		}
	case string:
		if inner, ok := embedded(value); ok && !f.tool.isProse(place) {
			f.inValue(place, inner, schema)
		} else {
			f.inText(place, value)
		}
	}
}

func (f *targetFinder) inTarget(place []string, value any, schema schema) {
	switch value := value.(type) {
	case []any:
		items := schema.items()
		for _, element := range value {
			f.inTarget(place, element, items)
		}
	case map[string]any:
		for _, name := range slices.Sorted(maps.Keys(value)) {
			property := schema.property(name)
			if property.at == nil && (schema.isMap() || !fieldName.MatchString(name)) {
				f.add(place, values.Of(name))
			}
			f.inTarget(place, value[name], property)
		}
	case string:
		for _, part := range values.Split(value) {
			f.add(place, part)
		}
	default:
		f.add(place, values.Of(value))
	}
}

func (f *targetFinder) inText(place []string, text string) {
	for link := range values.Links(text) {
		if !f.add(place, link) {
			return
		}
	}
	if !f.isListed {
		if linkName.MatchString(place[len(place)-1]) && schemeless.MatchString(text) {
			f.add(place, values.Of(text))
		}
		for identifier := range values.Identifiers(text) {
			f.add(place, identifier)
		}
	}
}

// add reports whether there is room for more.
func (f *targetFinder) add(place []string, value values.Value) bool {
	target := Target{Tool: f.name, Argument: place[len(place)-1], Value: value.Spelling, Vouched: f.tool.allows(place, value)}
	if id := (targetID{target.Name(), identity(value), target.Vouched}); len(value.Keys) > 0 && !f.seen[id] && len(f.found) <= MaxTargets {
		f.seen[id] = true
		f.found = append(f.found, foundTarget{target, value})
	}
	return len(f.found) <= MaxTargets
}
