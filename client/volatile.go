package client

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

// toolCall is a call that a branch made, with the reply that it got.
type toolCall struct {
	tool        string
	args, reply []byte
	volatile    []string
	key, digest string // of its observation
}

func (c toolCall) asksAs(other toolCall) bool { return c.key == other.key }

func (c toolCall) equals(other toolCall) bool { return c.asksAs(other) && c.digest == other.digest }

// noteDivergence notes why the branches diverged, if they did. It gives up once a rerun has diverged in the same way.
func (n *node) noteDivergence(decision *pb.Decision) {
	earlier := n.advice
	if n.advice = nil; hasFinding(decision, pb.FindingCode_FINDING_CODE_HISTORY_DIVERGED) {
		n.advice = volatileAdvice(n.voters())
	}
	if n.advice != nil && earlier != nil && n.advice.Error() == earlier.Error() && n.neverSawTheSame() {
		n.budget.withdrawn = errors.New("a rerun diverged in the same fields")
	}
}

// neverSawTheSame reports whether a node was run again, and no two branches got the same replies.
func (n *node) neverSawTheSame() bool {
	whole := slices.DeleteFunc(slices.Clone(n.branches), func(b *Branch) bool { return b.outcome == nil })
	for i, b := range whole {
		if slices.ContainsFunc(whole[:i], func(other *Branch) bool { return slices.EqualFunc(b.calls, other.calls, toolCall.equals) }) {
			return false
		}
	}
	return len(whole) > len(n.voters())
}

// masked returns a tool's arguments or reply as data, without its volatile fields.
// Many tools return JSON as text, so that is read too.
func masked(data []byte, volatile []string) any {
	tree, _ := parse(data)
	return tidy(unquoted(tree), volatile)
}

func unquoted(tree any) any {
	switch tree := tree.(type) {
	case map[string]any:
		for field, child := range tree {
			tree[field] = unquoted(child)
		}
	case []any:
		for i, child := range tree {
			tree[i] = unquoted(child)
		}
	case string:
		if inner, isJSON := parse([]byte(tree)); isJSON && strings.Contains(tree, "{") {
			return unquoted(inner)
		}
	}
	return tree
}

// spellMasked is like canonical, for a tool's arguments or reply.
func spellMasked(data []byte, volatile []string) string {
	if len(volatile) == 0 {
		return canonical(data)
	}
	spelled, _ := json.Marshal(masked(data, volatile)) // what was just decoded can be encoded
	return string(spelled)
}

// volatileAdvice names the fields in which the branches' calls of one tool differ, if that may be all that parts them.
func volatileAdvice(voters []*outcome) error {
	for i := 1; i < len(voters); i++ {
		for place, call := range voters[0].branch.calls {
			others, fields := voters[i].branch.calls, map[string]bool{}
			if at := slices.IndexFunc(others, call.asksAs); at >= 0 {
				findDiffering(fields, "", masked(call.reply, call.volatile), masked(others[at].reply, call.volatile))
			} else if place < len(others) && others[place].tool == call.tool {
				findDiffering(fields, "", masked(call.args, call.volatile), masked(others[place].args, call.volatile))
			}
			if len(fields) > 0 && !fields[""] {
				return fmt.Errorf("the calls of tool %q differ only in %.200q: if the answer does not depend on that, "+
					"list it in the tool's Volatile", call.tool, slices.Sorted(maps.Keys(fields)))
			}
		}
	}
	return nil
}

// findDiffering adds the innermost fields in which two values differ, or "" for a difference outside any field.
func findDiffering(fields map[string]bool, field string, a, b any) {
	objectA, _ := a.(map[string]any)
	objectB, _ := b.(map[string]any)
	listA, _ := a.([]any)
	listB, _ := b.([]any)
	switch {
	case objectA != nil && objectB != nil:
		names := maps.Clone(objectA)
		maps.Copy(names, objectB)
		for name := range names {
			findDiffering(fields, name, objectA[name], objectB[name])
		}
	case listA != nil && len(listA) == len(listB):
		for i := range listA {
			findDiffering(fields, field, listA[i], listB[i])
		}
	case !reflect.DeepEqual(a, b):
		fields[field] = true
	}
}
