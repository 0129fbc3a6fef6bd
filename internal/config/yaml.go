package config

import (
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/merge-arbiter/arbiterd/internal/input/textfile"
)

// maxValues bounds the work that aliases, each of which may hold more of them, can ask for.
const maxValues = 1_000_000

// value is a place in the file. Reading it as what it is not records a mistake, and only the first mistake is kept.
type value struct {
	node *yaml.Node
	path string
	line int
	*progress
}

type progress struct {
	mistake *textfile.Error
	values  int
}

func parseYAML(text []byte) value {
	root := value{node: &yaml.Node{Kind: yaml.MappingNode}, line: 1, progress: &progress{}}
	var documents []yaml.Node
	err := yaml.Load(text, &documents, yaml.WithAllDocuments())
	if failure, ok := errors.AsType[*yaml.LoadError](err); ok {
		root.line = failure.Mark.Line
		root.fail("not valid YAML: %s%s", failure.Message, hint(string(text), root.line))
	} else if err != nil {
		root.fail("not valid YAML: %v", err)
	}
	documents = slices.DeleteFunc(documents, func(d yaml.Node) bool { return len(d.Content) == 0 || isNull(d.Content[0]) })
	if len(documents) > 1 {
		root.line = documents[1].Line
		root.fail("a second YAML document starts here; put all the workflows in one")
	}
	if len(documents) == 1 {
		return root.child(documents[0].Content[0], "")
	}
	return root
}

// hint names the usual causes that YAML's own message leaves a person guessing at.
func hint(text string, line int) string {
	lines := strings.Split(text, "\n")
	if line < 1 || line > len(lines) {
		return ""
	}
	switch at := strings.TrimLeft(lines[line-1], " "); {
	case strings.HasPrefix(at, "\t"):
		return "; indent with spaces, not tabs"
	case strings.HasPrefix(at, "*") || strings.Contains(at, "[*"):
		return `; put quotes around a name that starts with *`
	case strings.Contains(text, "\u00a0"):
		return "; the file has a no-break space"
	}
	return ""
}

func isNull(node *yaml.Node) bool { return node.Kind == yaml.ScalarNode && node.ShortTag() == "!!null" }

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
	child := value{node: node, path: path, line: node.Line, progress: v.progress}
	if node.Kind == yaml.AliasNode {
		child.node = node.Alias
	}
	if v.values++; v.values > maxValues {
		child.fail("the file has more than %d values", maxValues)
	}
	return child
}

// entries yields a mapping's keys and values, with those that "<<" merges in. Null is an empty mapping.
func (v value) entries() iter.Seq2[string, value] {
	return func(yield func(string, value) bool) {
		yielded := map[string]bool{}
		for pending := []value{v}; len(pending) > 0 && v.mistake == nil; pending = pending[1:] {
			mapping := pending[0]
			if mapping.node.Kind != yaml.MappingNode && !isNull(mapping.node) {
				mapping.fail(`it must be keys with values, such as "key: value"`)
				return
			}
			own := map[string]int{}
			for pair := range slices.Chunk(mapping.node.Content, 2) {
				key := v.child(pair[0], v.path).text()
				entry := v.child(pair[1], strings.TrimPrefix(v.path+"."+key, "."))
				entry.line = pair[0].Line
				if line, repeated := own[key]; repeated {
					entry.fail("it is already set on line %d", line)
				}
				if own[key] = entry.line; key == "<<" {
					pending = append(pending, entry.list()...)
				} else if !yielded[key] {
					if yielded[key] = true; v.mistake != nil || !yield(key, entry) {
						return
					}
				}
			}
		}
	}
}

// fields has a reader for each key that a mapping may have.
type fields map[string]func(value)

// fields reads a mapping. Its keys may be in any letter case, with - for _.
func (v value) fields(known fields) {
	lines := map[string]int{}
	for written, entry := range v.entries() {
		key := normalKey(written)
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

func normalKey(key string) string { return strings.ReplaceAll(strings.ToLower(key), "-", "_") }

// list returns a list's elements. A single value is a list of one, and null is an empty one.
func (v value) list() []value {
	if isNull(v.node) {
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
	if v.node.Kind != yaml.ScalarNode || isNull(v.node) || text == "" {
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
