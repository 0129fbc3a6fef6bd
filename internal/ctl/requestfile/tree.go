package requestfile

import (
	"strconv"
	"strings"

	"go.yaml.in/yaml/v4"
)

const nullTag = "!!null"

func isNull(node *yaml.Node) bool { return node.Kind == yaml.ScalarNode && node.ShortTag() == nullTag }

func isMerge(key *yaml.Node) bool { return key.Value == "<<" && key.ShortTag() == "!!merge" }

func resolve(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

// elements takes anything but a list as a list of one.
func elements(node *yaml.Node) []*yaml.Node {
	if list := resolve(node); list.Kind == yaml.SequenceNode {
		return list.Content
	}
	return []*yaml.Node{node}
}

var separators = strings.NewReplacer("_", "", "-", "", " ", "")

// fold makes node_id, nodeId and Node-ID one name.
func fold(name string) string { return strings.ToLower(separators.Replace(name)) }

// lineOf follows a path such as "branches[2].node_id" as far as the text spells it out. It stops
// at an alias, whose own line tells which of the anchor's uses is meant.
func lineOf(node *yaml.Node, path string) int {
	line := node.Line
	for _, step := range strings.FieldsFunc(path, func(r rune) bool { return r == '.' || r == '[' || r == ']' }) {
		found := false
		if index, err := strconv.Atoi(step); err == nil && node.Kind == yaml.SequenceNode && index < len(node.Content) && index >= 0 {
			node, line, found = node.Content[index], node.Content[index].Line, true
		}
		for i := 0; !found && node.Kind == yaml.MappingNode && i < len(node.Content); i += 2 {
			if key := node.Content[i]; fold(key.Value) == fold(step) {
				node, line, found = node.Content[i+1], key.Line, true
			}
		}
		if !found {
			break
		}
	}
	return line
}
