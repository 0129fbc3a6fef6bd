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
		username participant attendee assignee member owner id repo repository host domain password`)
	pathWords = strings.Fields("path file filename dir directory folder cwd workdir")
	runWords  = strings.Fields("command cmd script code sql query statement")

	// A label stands beside what a tool does. A text is prose only in a message, and elsewhere is what the tool stores.
	labelWords   = strings.Fields("subject reason description comment summary title memo explanation justification note message")
	textWords    = strings.Fields("body text content str string")
	messageVerbs = strings.Fields("send reply notify comment mail email message forward")
	storingVerbs = strings.Fields("write edit update save append set put replace insert upload patch run exec execute store keys input")

	wordPattern = regexp.MustCompile(`[A-Z]?[a-z]+|[A-Z]+s?`)
)

// words splits snake_case and camelCase alike.
func words(name string) []string {
	return strings.Fields(strings.ToLower(strings.Join(wordPattern.FindAllString(name, -1), " ")))
}

func hasWord(words, list []string) bool {
	return slices.ContainsFunc(words, func(word string) bool { return slices.Contains(list, word) })
}

// soundsLikeRead allows one word before the verb, as in github_list_issues.
func soundsLikeRead(name string) bool {
	parts := words(name)
	return hasWord(parts[:min(len(parts), 2)], readVerbs) && !hasWord(parts, effectVerbs)
}

// arguments are a schema's names, sorted by what they seem to be.
type arguments struct {
	targets, prose, others []string
	// paths are among the targets. The texts that the tool stores and runs are among the others.
	paths, stored, run []string
	hasLink            bool
}

func guessArguments(tool string, schema []byte) arguments {
	var root any
	_ = json.Unmarshal(schema, &root) // A tool with no schema has no arguments to sort.
	properties := map[string]map[string]any{}
	collect(root, properties)
	names, verbs := slices.Sorted(maps.Keys(properties)), words(tool)
	isOnFiles := hasWord(verbs, pathWords)
	stores := isOnFiles || hasWord(verbs, storingVerbs) || hasWord(verbs, runWords)
	isMessage := !stores && hasWord(verbs, messageVerbs)
	// The files that git is given are named from the top of the repository, which is the target.
	inRepository := slices.ContainsFunc(names, func(name string) bool { return hasWord(words(name), []string{"repo"}) && endsIn(name, pathWords) })
	var guess arguments
	for _, name := range names {
		property := properties[name]
		isText := property["type"] == "string" || property["type"] == nil
		link := endsIn(name, linkWords) || property["format"] == "uri"
		guess.hasLink = guess.hasLink || link
		switch {
		case property["enum"] != nil || property["type"] == "boolean" || inRepository && name == "files":
			guess.others = append(guess.others, name)
		case endsIn(name, pathWords) || isOnFiles && (name == "source" || name == "destination"):
			guess.targets, guess.paths = append(guess.targets, name), append(guess.paths, name)
		case link || endsIn(name, targetWords) || property["format"] == "email":
			guess.targets = append(guess.targets, name)
		case endsIn(name, runWords):
			guess.others, guess.run = append(guess.others, name), append(guess.run, name)
		case !isText || !endsIn(name, textWords) && !endsIn(name, labelWords):
			guess.others = append(guess.others, name)
		case isMessage || !stores && endsIn(name, labelWords) && !slices.Contains(verbs, name): // The note of create_note is no label.
			guess.prose = append(guess.prose, name)
		default:
			guess.others, guess.stored = append(guess.others, name), append(guess.stored, name)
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

// collect finds the properties at any depth, as a bare name in the settings does.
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
