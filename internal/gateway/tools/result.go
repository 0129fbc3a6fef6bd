package tools

import (
	"bytes"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// A text that JavaScript has shortened may end in half of a surrogate pair, which is no cause to doubt the rest.
var lenient = jsontext.AllowInvalidUTF8(true)

// documentsIn returns the JSON values that a tool gave, however its framework has written and wrapped them.
func documentsIn(result string, wrappers int) (documents []jsontext.Value, ok bool) {
	result = strings.TrimSpace(strings.TrimPrefix(result, "\ufeff"))
	if whole, ok := asJSON(result); ok {
		return unwrapped(whole, wrappers), true
	}
	for line := range strings.Lines(result) {
		if line = strings.TrimSpace(line); line == "" {
			continue
		}
		document, ok := asJSON(line)
		if !ok || !isContainer(line) {
			return nil, false
		}
		documents = append(documents, unwrapped(document, wrappers)...)
	}
	return documents, true
}

func asJSON(text string) (document jsontext.Value, ok bool) {
	if document = jsontext.Value(text); document.IsValid(lenient) {
		return document, true
	}
	if !isContainer(text) {
		return nil, false
	}
	document = fromPython(text)
	return document, document.IsValid(lenient)
}

func isContainer(text string) bool {
	text = strings.TrimSpace(text)
	return strings.HasPrefix(text, "{") || strings.HasPrefix(text, "[")
}

// unwrapped opens the wrappers of MCP and its clients. A record that only has a member of the same name is none, since
// an outsider may have written that member.
func unwrapped(document jsontext.Value, wrappers int) []jsontext.Value {
	const mostWrappers = 4
	has := func(key string) bool { return bytes.Contains(document, []byte(key)) }
	if wrappers++; wrappers > mostWrappers || !has(`"text"`) && !has(`"result"`) {
		return []jsontext.Value{document}
	}
	var blocks []jsontext.Value
	if json.Unmarshal(document, &blocks, lenient) == nil {
		var documents []jsontext.Value
		for _, block := range blocks {
			if block.Kind() == '{' {
				documents = append(documents, unwrappedObject(block, false, wrappers)...)
			} else {
				documents = append(documents, block)
			}
		}
		return documents
	}
	return unwrappedObject(document, true, wrappers)
}

func unwrappedObject(document jsontext.Value, isTop bool, wrappers int) []jsontext.Value {
	var members map[string]jsontext.Value
	_ = json.Unmarshal(document, &members, lenient) // What is no object has none.
	text := func(name string) (text string) {
		_ = json.Unmarshal(members[name], &text, lenient) // What is no string is empty.
		return text
	}
	hasOnly := func(names ...string) bool {
		return !slices.ContainsFunc(slices.Collect(maps.Keys(members)), func(name string) bool {
			// LangChain gives each block an id.
			return !slices.Contains(names, name) && name != "meta" && name != "_meta" && (name != "id" || !strings.HasPrefix(text(name), "lc_"))
		})
	}
	inner := ""
	switch {
	case text("type") == "text" && hasOnly("type", "text", "annotations"):
		inner = text("text")
	case isTop && hasOnly("result"):
		inner = text("result")
	case isTop && members["content"].Kind() == '[' && bytes.Contains(members["content"], []byte(`"type"`)) &&
		hasOnly("content", "structuredContent", "structured_content", "isError", "is_error", "resultType", "result_type"):
		if members["isError"].Kind() == 't' || members["is_error"].Kind() == 't' {
			return nil
		}
		documents := unwrapped(members["content"], wrappers)
		for _, name := range []string{"structuredContent", "structured_content"} {
			if members[name].Kind() == '{' {
				documents = append(documents, unwrapped(members[name], wrappers)...)
			}
		}
		return documents
	}
	if isContainer(inner) {
		if documents, ok := documentsIn(inner, wrappers); ok {
			return documents
		}
	}
	return []jsontext.Value{document}
}
