package starter

import (
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strings"
)

var (
	readVerbs   = strings.Fields("get list search read find lookup query describe show view count calculate think")
	effectVerbs = strings.Fields("and or then create update delete remove set send write add mark run execute cancel pay move")
	linkWords   = strings.Fields("url uri link endpoint webhook")
	targetWords = strings.Fields(`to cc bcc recipient email address account iban payee destination phone channel user
		username participant attendee assignee member owner id path file filename repo repository host domain password`)
	proseWords = strings.Fields("subject body message text content reason description note comment summary title memo explanation")

	wordPattern = regexp.MustCompile(`[A-Z]?[a-z]+|[A-Z]+s?`)
)

// words splits snake_case and camelCase alike.
func words(name string) []string {
	return strings.Fields(strings.ToLower(strings.Join(wordPattern.FindAllString(name, -1), " ")))
}

// soundsLikeRead allows one word before the verb, as in github_list_issues.
func soundsLikeRead(name string) bool {
	parts := words(name)
	return slices.ContainsFunc(parts[:min(len(parts), 2)], func(word string) bool { return slices.Contains(readVerbs, word) }) &&
		!slices.ContainsFunc(parts, func(word string) bool { return slices.Contains(effectVerbs, word) })
}

// arguments are a schema's names, sorted by what they seem to be.
type arguments struct {
	targets, prose, others []string
	hasLink                bool
}

func guessArguments(schema []byte) arguments {
	var root any
	_ = json.Unmarshal(schema, &root) // A tool with no schema has no arguments to sort.
	properties := map[string]map[string]any{}
	collect(root, properties)
	var guess arguments
	for _, name := range slices.Sorted(maps.Keys(properties)) {
		property := properties[name]
		chosen := property["enum"] != nil || property["type"] == "boolean"
		link := endsIn(name, linkWords) || property["format"] == "uri"
		guess.hasLink = guess.hasLink || link
		switch {
		case !chosen && (link || endsIn(name, targetWords) || property["format"] == "email"):
			guess.targets = append(guess.targets, name)
		case !chosen && endsIn(name, proseWords) && (property["type"] == "string" || property["type"] == nil):
			guess.prose = append(guess.prose, name)
		default:
			guess.others = append(guess.others, name)
		}
	}
	return guess
}

// endsIn goes by a name's last word, in the singular or the plural. "number" is passed over, as in account_number.
func endsIn(name string, list []string) bool {
	parts := slices.DeleteFunc(words(name), func(word string) bool { return word == "number" })
	if len(parts) == 0 {
		return false
	}
	last := parts[len(parts)-1]
	return slices.ContainsFunc(list, func(word string) bool { return last == word || last == word+"s" || last == word+"es" })
}

// collect finds the properties at any depth, since the settings name an argument without its path.
// It leaves out a name that the settings could not hold.
func collect(schema any, into map[string]map[string]any) {
	switch schema := schema.(type) {
	case []any:
		for _, element := range schema {
			collect(element, into)
		}
	case map[string]any:
		for _, keyword := range slices.Sorted(maps.Keys(schema)) {
			properties, ok := schema[keyword].(map[string]any)
			if !ok || keyword != "properties" {
				collect(schema[keyword], into)
				continue
			}
			for _, name := range slices.Sorted(maps.Keys(properties)) {
				if strings.TrimSpace(name) != "" && !strings.ContainsAny(name, ",*") {
					into[name], _ = properties[name].(map[string]any)
				}
				collect(properties[name], into)
			}
		}
	}
}
