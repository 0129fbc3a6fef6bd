package tools

import (
	"maps"
	"regexp"
	"slices"
)

// MaxTargets is the most distinct targets that one reply may have.
const MaxTargets = 1000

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

// fieldName fits the keys that name a part of a target, and not those that are one, such as an address or an account.
var fieldName = regexp.MustCompile(`^[A-Za-z_]*$`)

type targetFinder struct {
	sources *sources
	targets []Target
	seen    map[[2]string]bool

	// These describe the call that is being read.
	name string
	tool Tool
}

func (f *targetFinder) inCall(name string, tool Tool, arguments map[string]any, schema schema) {
	f.name, f.tool = name, tool
	f.inValue("", false, arguments, schema)
}

// inValue takes every value within a target argument, and the links within any other.
func (f *targetFinder) inValue(argument string, isTarget bool, value any, schema schema) {
	switch value := value.(type) {
	case nil:
	case []any:
		items := schema.items()
		for _, element := range value {
			f.inValue(argument, isTarget, element, items)
		}
	case map[string]any:
		for _, name := range slices.Sorted(maps.Keys(value)) {
			property := schema.property(name)
			if isTarget {
				if property.at == nil && (schema.isMap() || !fieldName.MatchString(name)) {
					f.add(argument, termOf(name))
				}
				f.inValue(argument, true, value[name], property)
			} else {
				f.addLinks(name, name)
				f.inValue(name, f.tool.isTarget(name), value[name], property)
			}
		}
	default:
		if isTarget {
			f.add(argument, termOf(value))
		} else if text, ok := value.(string); ok {
			f.inText(argument, text, schema)
		}
	}
}

func (f *targetFinder) inText(argument, text string, schema schema) {
	if !slices.Contains(f.tool.Prose, argument) {
		if inner, ok := embedded(text); ok {
			f.inValue(argument, false, inner, schema)
			return
		}
	}
	f.addLinks(argument, text)
}

func (f *targetFinder) addLinks(argument, text string) {
	for link := range links(text) {
		f.add(argument, termOf(link))
	}
}

func (f *targetFinder) add(argument string, t term) {
	target := Target{Tool: f.name, Argument: argument, Value: t.spelling}
	id := [2]string{target.Name(), t.key}
	if t.key == "" || f.seen[id] || len(f.targets) > MaxTargets {
		return
	}
	f.seen[id] = true
	found := f.sources.find(t)
	target.Vouched, target.Source = found.vouched, found.source
	f.targets = append(f.targets, target)
}
