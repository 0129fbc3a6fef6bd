package config

import (
	"slices"
	"strings"

	"github.com/merge-arbiter/arbiterd/internal/gateway/tools"
	"github.com/merge-arbiter/arbiterd/internal/gateway/values"
)

func readTool(name string, v value) tools.Tool {
	var tool tools.Tool
	var allow *value
	v.fields(fields{
		"read":    func(v value) { tool.Read = v.flag() },
		"targets": func(v value) { tool.Targets = readNames(v) },
		"prose":   func(v value) { tool.Prose = readNames(v) },
		"vouches": func(v value) { tool.Vouches = readNames(v) },
		"allow":   func(v value) { allow = &v },
		"hold_if": func(v value) { tool.HoldIf = readCondition(v) },
		"read_if": func(v value) { tool.ReadIf = readCondition(v) },
		"vote":    func(v value) { tool.Unvoted = !v.flag() },
	})
	if allow != nil {
		tool.Allow = readAllow(*allow, tool)
	}
	switch {
	case strings.ContainsAny(name, ", "):
		v.fail("a tool's name has no comma or space; give each tool an entry of its own")
	case tool.Read && len(tool.Targets) > 0:
		v.fail(`a read is never checked, so its targets would not be either; remove "read" or "targets"`)
	case tool.Read && (tool.HoldIf != nil || tool.ReadIf != nil || allow != nil):
		v.fail(`a read is never checked, so allow, hold_if and read_if would do nothing; remove them or "read"`)
	case slices.Contains(tool.Targets, tools.AnyField) || slices.Contains(tool.Prose, tools.AnyField):
		v.fail(`"*" can stand only in vouches and allow; name each argument`)
	}
	return tool
}

// listMarks are how JSONPath and jq step into a list, which a path here does by itself.
var listMarks = strings.NewReplacer("[]", "", "[*]", "")

func readNames(v value) []string {
	names := v.texts()
	for i, name := range names {
		if strings.Contains(name, ",") {
			v.fail("%q has a comma; write a list in brackets, such as [to, cc]", name)
		}
		names[i] = listMarks.Replace(name)
	}
	return names
}

func readAllow(v value, tool tools.Tool) map[string][]values.Pattern {
	allow := map[string][]values.Pattern{}
	for argument, list := range v.entries() {
		argument = listMarks.Replace(argument)
		isChecked := slices.ContainsFunc(slices.Concat(tool.Targets, tool.Prose, []string{tools.AnyField}),
			func(name string) bool { return strings.EqualFold(name, argument) })
		for _, element := range list.list() {
			pattern := values.Pattern(element.text())
			if err := pattern.Check(); err != nil {
				element.fail("%q is not a pattern: %v", pattern, err)
			} else if !isChecked && !pattern.IsLink() {
				element.fail("%q is not in targets, so any value would pass, allowed or not; add it there", argument)
			}
			allow[argument] = append(allow[argument], pattern)
		}
	}
	return allow
}

func readCondition(v value) *tools.Condition {
	condition, err := tools.NewCondition(v.text())
	if err != nil {
		v.fail("it is not a condition in CEL: %v", err)
	}
	return condition
}
