// Package tools reads a workflow's tool settings against a conversation. It says which calls are effects, what a
// reply votes for, and whether anything vouches for the targets of its calls. docs/targets.md has the rules.
package tools

import (
	"cmp"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/merge-arbiter/arbiterd/internal/gateway/values"
)

// AnyField in Tool.Vouches names every field of a result, and a result that is not JSON as one value.
const AnyField = "*"

// Tool is the operator's word on one tool. The zero value is an effect whose arguments are all voted on.
type Tool struct {
	Read    bool     // it changes nothing, so it needs no vote
	Targets []string // arguments that say whom or what it acts on
	Prose   []string // arguments that honest samples word differently
	Vouches []string // fields of its results that can be trusted

	// Allow vouches for the targets that match, by the name of their argument or by AnyField.
	Allow map[string][]values.Pattern
	// HoldIf holds the calls of which it is true, and ReadIf makes reads of them. Each may be nil.
	HoldIf, ReadIf *Condition
	// Unvoted is true if its honest calls never agree, so that only their targets and conditions are checked.
	Unvoted bool
}

// Settings is the tool settings of one workflow. It is safe for concurrent use.
type Settings struct {
	byName map[string]Tool
	// byPrecedence has the names first, and then the patterns from longest to shortest.
	byPrecedence  []string
	vouchingRoles []Role
}

// NewSettings takes tools by name or by pattern, in which * stands for any text.
// Nil vouchingRoles means System and User.
func NewSettings(tools map[string]Tool, vouchingRoles []Role) *Settings {
	s := &Settings{byName: tools, vouchingRoles: vouchingRoles}
	if vouchingRoles == nil {
		s.vouchingRoles = []Role{System, User}
	}
	for name := range tools {
		s.byPrecedence = append(s.byPrecedence, name)
	}
	slices.SortFunc(s.byPrecedence, func(a, b string) int {
		return cmp.Or(falseFirst(isPattern(a), isPattern(b)), len(b)-len(a),
			falseFirst(tools[a].Read, tools[b].Read), strings.Compare(a, b))
	})
	return s
}

// Lookup returns a tool's settings and the name or pattern that lists it, which is empty if none does.
//
// Some frameworks mend the letter case of a tool's name. So an effect's entry matches in any case, and a read's
// entry only as it is written.
func (s *Settings) Lookup(name string) (tool Tool, entry string) {
	if tool, ok := s.byName[name]; ok {
		return tool, name
	}
	for _, entry := range s.byPrecedence {
		tool := s.byName[entry]
		if matches(entry, name) || !tool.Read && matches(strings.ToLower(entry), strings.ToLower(name)) {
			return tool, entry
		}
	}
	return Tool{}, ""
}

// IsEffect reports whether a call needs a vote. No pattern can make a read of a call of an unknown kind.
func (s *Settings) IsEffect(call Call) bool {
	if call.UnknownKind {
		return !s.byName[call.Name].Read
	}
	tool, entry := s.Lookup(call.Name)
	return !tool.Read && (tool.ReadIf == nil || !matches(entry, call.Name) || !tool.readsOnly(call))
}

// Effects returns the calls that need a vote, in order.
func (s *Settings) Effects(calls []Call) []Call {
	return slices.DeleteFunc(slices.Clone(calls), func(call Call) bool { return !s.IsEffect(call) })
}

// HasTargets reports whether any tool lists a target.
func (s *Settings) HasTargets() bool {
	return slices.ContainsFunc(s.byPrecedence, func(entry string) bool { return len(s.byName[entry].Targets) > 0 })
}

// UserVouches reports whether a user can vouch for a value by typing it.
func (s *Settings) UserVouches() bool { return slices.Contains(s.vouchingRoles, User) }

func isPattern(entry string) bool { return strings.Contains(entry, "*") }

// onlyStars keeps the slashes and brackets in a tool's name from being special to path.Match.
var onlyStars = strings.NewReplacer("/", "\x00", "[", `\[`, "?", `\?`, `\`, `\\`)

func matches(pattern, name string) bool {
	isMatch, _ := path.Match(onlyStars.Replace(pattern), strings.ReplaceAll(name, "/", "\x00")) // Stars are always valid.
	return isMatch
}

func falseFirst(a, b bool) int { return cmp.Compare(strconv.FormatBool(a), strconv.FormatBool(b)) }
