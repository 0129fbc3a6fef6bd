package tools

import (
	"slices"
	"strings"
)

// A name in the settings is bare, such as "email", or a path, such as "customer.email". A place is the keys that lead
// to a value. Lists add nothing to a path or a place.

// topMark starts a path of one key, which would otherwise be a bare name.
const topMark = "$."

func pathOf(name string) []string { return strings.Split(strings.TrimPrefix(name, topMark), ".") }

// names reports whether a name stands for a place. A bare name does so at any depth, and a path from the top.
func names(name string, place []string) bool {
	return name == place[len(place)-1] || strings.Contains(name, ".") &&
		slices.EqualFunc(pathOf(name), place, func(step, key string) bool { return step == key || step == AnyField })
}

// mayName errs toward a match, as a target that is missed goes unchecked. It takes a path at any depth, and ignores
// letter case, as some JSON decoders do when they fill in a tool's arguments.
func mayName(name string, place []string) bool {
	path := pathOf(name)
	if !strings.HasPrefix(name, topMark) && len(place) > len(path) {
		place = place[len(place)-len(path):]
	}
	return strings.EqualFold(name, place[len(place)-1]) ||
		slices.EqualFunc(path, place, func(step, key string) bool { return strings.EqualFold(step, key) || step == AnyField })
}

func (t Tool) isProse(place []string) bool {
	return slices.ContainsFunc(t.Prose, func(name string) bool { return names(name, place) })
}

func (t Tool) isTarget(place []string) bool {
	return slices.ContainsFunc(t.Targets, func(name string) bool { return mayName(name, place) })
}
