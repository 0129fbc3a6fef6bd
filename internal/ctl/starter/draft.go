package starter

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/merge-arbiter/arbiterd/internal/ctl/render"
)

// Draft is the settings to be written.
type Draft struct {
	Workflow string
	Upstream string // empty if a person must still supply it
	// TrustNames takes a tool for a read on the strength of its name alone.
	TrustNames bool

	tools  []Tool
	isPage bool
}

// Add takes the tools that the draft does not have yet.
func (d *Draft) Add(offered []Tool, isPage bool) {
	d.isPage = d.isPage || isPage
	for _, tool := range offered {
		if !slices.ContainsFunc(d.tools, func(other Tool) bool { return other.Name == tool.Name }) {
			d.tools = append(d.tools, tool)
		}
	}
}

// Empty reports whether the draft has no tool.
func (d *Draft) Empty() bool { return len(d.tools) == 0 }

const preamble = `# Starting settings for the gateway. Go through each line marked DECIDE, and then try the file on recorded
# conversations with "arbiterctl audit".
#   read:    the tool changes nothing, so it needs no vote. Every other tool is an effect, and is voted on.
#   targets: the arguments that say whom or what it acts on. A trusted source must name their values.
#   prose:   the arguments that honest samples word differently. They are left out of the vote.
#   vouches: the fields of its result that no outsider can write, and which may therefore name a target.
#   allow:   patterns for targets that are fine although no trusted source names them.
`

// The patterns for paths are written once, at the first tool that takes a path, and the others refer to them.
const (
	firstFolders    = "&folders []"
	otherFolders    = "*folders"
	foldersQuestion = `in which folders may the agent work? Write them in the list after &folders, such as ["/srv/project/**"], ` +
		`and add "**" if it uses relative paths. The list serves every tool that takes a path. ` +
		"While it is empty, a call is held unless the user has typed its path."
)

// YAML returns the operator's file. Where it has to guess whether a tool is a read, it leaves the tool an effect.
func (d *Draft) YAML() string {
	var out strings.Builder
	fmt.Fprintf(&out, "%sworkflows:\n  %s:\n    gateway:\n", preamble, render.YAMLScalar(d.Workflow))
	if d.Upstream == "" {
		out.WriteString("      # DECIDE: write the base URL that the agent uses now, such as https://api.openai.com/v1.\n")
	}
	fmt.Fprintf(&out, "      upstream: %s\n      tools:\n", strconv.QuoteToASCII(cmp.Or(d.Upstream, "https://provider.invalid/v1")))
	ask := func(question string) {
		fmt.Fprintf(&out, "        # %s\n", strings.Join(render.Wrap("DECIDE: "+question, 106), "\n        #   "))
	}
	if d.isPage {
		ask("a list of tools has a nextCursor, so it is only one page. Did you give all its pages?")
	}
	hasFolders := false
	for _, tool := range d.tools {
		entry, questions := d.entry(tool)
		if !hasFolders && strings.Contains(entry, ": "+otherFolders) {
			entry, hasFolders = strings.Replace(entry, ": "+otherFolders, ": "+firstFolders, 1), true
			questions = append(questions, foldersQuestion)
		}
		for _, question := range questions {
			ask(question)
		}
		if entry != "" {
			fmt.Fprintf(&out, "        %s: %s\n", render.YAMLScalar(tool.Name), entry)
		}
	}
	return out.String()
}

func (d *Draft) entry(tool Tool) (entry string, questions []string) {
	const read = "{read: true}"
	guess := guessArguments(tool.Name, tool.Schema)
	hinted := tool.ReadOnly != nil && *tool.ReadOnly
	named := tool.ReadOnly == nil && soundsLikeRead(tool.Name)
	switch {
	case strings.ContainsAny(tool.Name, "*, ") || len(tool.Name) > 128:
		return "", []string{fmt.Sprintf("the name %.128s cannot be listed, so that tool is an effect. Rename it to give it settings.", render.YAMLScalar(tool.Name))}
	case tool.OnlyReads:
		return read, nil
	case tool.Hosted:
		return "{}", []string{"the provider runs this tool, so requests that offer it are refused. If it changes nothing, write " + read + "."}
	case (hinted || named) && guess.hasLink:
		questions = append(questions, "this seems to be a read, but it takes a link, which can carry data out. It is left as an effect.")
	case hinted:
		return read, []string{"its server says that this changes nothing. Is that so? " + vouchesQuestion(tool)}
	case named && d.TrustNames:
		return read, []string{"only its name says that this changes nothing. Is that so? " + vouchesQuestion(tool)}
	case named:
		return effect(guess), []string{"its name suggests a read. If it changes nothing, write " + read + ". " + vouchesQuestion(tool)}
	}
	question := "the targets and prose are guessed from the arguments' names."
	if len(guess.targets) == 0 {
		question = "no argument looks like a target. Does one say whom or what this acts on?"
	}
	if len(guess.others) > 0 {
		question += " Voted on, but not checked as targets: " + list(guess.others) + "."
	}
	questions = append(questions, question)
	if len(guess.stored) > 0 {
		questions = append(questions, "it stores "+list(guess.stored)+", so that is no prose, and the turn is held unless samples word it alike. "+
			"If they will not, add vote: false. Then one reply decides"+blankAdvice(tool, guess.stored[0]))
	}
	if len(guess.run) > 0 {
		questions = append(questions, "it runs "+list(guess.run)+", and the turn is held unless samples spell that alike. If they will not, "+
			"add vote: false, and hold_if for the calls that a person must see. With read_if, the calls that only read need no vote.")
	}
	return effect(guess), questions
}

// blankAdvice suggests a condition only for an argument at the top, as it would fail on any other.
func blankAdvice(tool Tool, argument string) string {
	var schema struct{ Required []string }
	_ = json.Unmarshal(tool.Schema, &schema) // Then it requires none.
	if !slices.Contains(schema.Required, argument) || !slices.Equal(words(argument), []string{argument}) {
		return "."
	}
	return `, so also add hold_if: "args.` + argument + `.trim()==''" against a blank one.`
}

func vouchesQuestion(tool Tool) string {
	if fields := guessArguments("", tool.ResultSchema).targets; len(fields) > 0 {
		return "If no outsider can write these fields, add vouches: " + list(fields) + "."
	}
	return "Do any fields of its result vouch?"
}

func effect(guess arguments) string {
	var parts []string
	if len(guess.targets) > 0 {
		parts = append(parts, "targets: "+list(guess.targets))
	}
	if len(guess.paths) > 0 {
		var allowed []string
		for _, name := range guess.paths {
			allowed = append(allowed, render.YAMLScalar(name)+": "+otherFolders)
		}
		parts = append(parts, "allow: {"+strings.Join(allowed, ", ")+"}")
	}
	if len(guess.prose) > 0 {
		parts = append(parts, "prose: "+list(guess.prose))
	}
	return "{" + strings.Join(parts, ", ") + "}"
}

func list(names []string) string {
	quoted := make([]string, len(names))
	for i, name := range names {
		quoted[i] = render.YAMLScalar(name)
	}
	return "[" + strings.Join(quoted, ", ") + "]"
}
