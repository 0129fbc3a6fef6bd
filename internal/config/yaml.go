package config

import (
	"fmt"
	"iter"
	"maps"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/merge-arbiter/arbiterd/internal/input/textfile"
	"github.com/merge-arbiter/arbiterd/internal/input/yamltree"
)

// maxValues bounds the work that aliases, each of which may hold more of them, can ask for.
const maxValues = 2_000_000

// value is a place in the file. Reading it as what it is not records a mistake, and only the first mistake is kept.
type value struct {
	node *yaml.Node
	path string
	line int
	*progress
}

type progress struct {
	mistake *textfile.Error
	yamltree.Walk
}

func parseYAML(text []byte) value {
	documents, mistake := yamltree.Parse(text, 1)
	root := value{node: &yaml.Node{Kind: yaml.MappingNode}, line: 1, progress: &progress{mistake, yamltree.Walk{Steps: maxValues}}}
	if len(documents) > 1 {
		root.line = documents[1].Line
		root.fail("a second YAML document starts here; put all the workflows in one")
	}
	if len(documents) == 1 {
		return root.child(documents[0], "")
	}
	return root
}

func (v value) fail(format string, args ...any) {
	if v.mistake == nil {
		v.mistake = &textfile.Error{Line: v.line, Field: v.path, Cause: fmt.Sprintf(format, args...)}
	}
}

func (v value) err() error {
	if v.mistake == nil {
		return nil
	}
	return v.mistake
}

func (v value) child(node *yaml.Node, path string) value {
	if !v.Step(0) {
		v.fail(yamltree.Runaway)
	}
	return value{node: yamltree.Resolve(node), path: path, line: node.Line, progress: v.progress}
}

// entries yields a mapping's keys and values, with those that "<<" merges in. Null is an empty mapping.
func (v value) entries() iter.Seq2[string, value] {
	return func(yield func(string, value) bool) {
		if v.node.Kind != yaml.MappingNode && !yamltree.IsNull(v.node) {
			v.fail(`it must be keys with values, such as "key: value"`)
			return
		}
		lines := map[string]int{}
		for name, node := range v.Members(v.node, strings.TrimSpace) {
			key := v.child(name, v.path).text()
			entry := v.child(node, strings.TrimPrefix(v.path+"."+key, "."))
			if entry.line = name.Line; key == "<<" {
				entry.fail("it must merge keys with values, such as those of an anchor")
			} else if lines[key] > 0 {
				entry.fail("it is already set on line %d", lines[key])
			}
			if lines[key] = entry.line; v.mistake != nil || !yield(key, entry) {
				return
			}
		}
		if v.Ended() {
			v.fail(yamltree.Runaway)
		}
	}
}

// fields has a reader for each key that a mapping may have.
type fields map[string]func(value)

// fields reads a mapping. Its keys may be in any letter case, with - for _.
func (v value) fields(known fields) {
	lines := map[string]int{}
	for written, entry := range v.entries() {
		key := strings.ReplaceAll(strings.ToLower(written), "-", "_")
		switch read := known[key]; {
		case read == nil:
			entry.fail("unknown key; the keys here are %s", strings.Join(slices.Sorted(maps.Keys(known)), ", "))
		case lines[key] > 0:
			entry.fail("it is already set on line %d", lines[key])
		default:
			lines[key] = entry.line
			read(entry)
		}
	}
}

// list returns a list's elements. A single value is a list of one, and null is an empty one.
func (v value) list() []value {
	if yamltree.IsNull(v.node) {
		return nil
	}
	if v.node.Kind != yaml.SequenceNode {
		return []value{v}
	}
	elements := make([]value, len(v.node.Content))
	for i, node := range v.node.Content {
		elements[i] = v.child(node, fmt.Sprintf("%s[%d]", v.path, i))
	}
	return elements
}

func (v value) text() string {
	text := strings.TrimSpace(v.node.Value)
	if v.node.Kind != yaml.ScalarNode || yamltree.IsNull(v.node) || text == "" {
		v.fail("it must be a single value")
	}
	if strings.ContainsAny(text, "“”‘’\u200b\ufffd") {
		v.fail("%+q has a curly quote, an invisible character or a byte that is not UTF-8", text)
	}
	return text
}

func (v value) texts() []string {
	var texts []string
	for _, element := range v.list() {
		texts = append(texts, element.text())
	}
	return texts
}

func (v value) oneOf(choices ...string) string {
	choice := strings.ToLower(v.text())
	if !slices.Contains(choices, choice) {
		v.fail("%q is not one of %s", v.node.Value, strings.Join(choices, ", "))
	}
	return choice
}

func (v value) flag() bool {
	choice := v.oneOf("true", "false", "yes", "no")
	return choice == "true" || choice == "yes"
}

func (v value) count() uint32 {
	count, err := strconv.ParseUint(v.text(), 10, 32)
	if err != nil {
		v.fail("%q is not a whole number of 0 or more", v.node.Value)
	}
	return uint32(count)
}
