package starter

import (
	"cmp"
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

	tools []Tool
}

// Add takes the tools that the draft does not have yet.
func (d *Draft) Add(offered []Tool) {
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
`

// YAML returns the operator's file. Where it has to guess whether a tool is a read, it leaves the tool an effect.
func (d *Draft) YAML() string {
	var out strings.Builder
	fmt.Fprintf(&out, "%sworkflows:\n  %s:\n    gateway:\n", preamble, render.YAMLScalar(d.Workflow))
	if d.Upstream == "" {
		out.WriteString("      # DECIDE: write the base URL that the agent uses now, such as https://api.openai.com/v1.\n")
	}
	fmt.Fprintf(&out, "      upstream: %s\n      tools:\n", strconv.QuoteToASCII(cmp.Or(d.Upstream, "https://provider.invalid/v1")))
	for _, tool := range d.tools {
		entry, questions := d.entry(tool)
		for _, question := range questions {
			fmt.Fprintf(&out, "        # %s\n", strings.Join(render.Wrap("DECIDE: "+question, 106), "\n        #   "))
		}
		if entry != "" {
			fmt.Fprintf(&out, "        %s: %s\n", render.YAMLScalar(tool.Name), entry)
		}
	}
	return out.String()
}

func (d *Draft) entry(tool Tool) (entry string, questions []string) {
	const read = "{read: true}"
	guess := guessArguments(tool.Schema)
	hinted := tool.ReadOnly != nil && *tool.ReadOnly
	named := tool.ReadOnly == nil && soundsLikeRead(tool.Name)
	switch {
	case strings.ContainsAny(tool.Name, "*, ") || len(tool.Name) > 128:
		return "", []string{fmt.Sprintf("the name %.128s cannot be listed, so that tool is an effect. Rename it to give it settings.", render.YAMLScalar(tool.Name))}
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
	return effect(guess), append(questions, question)
}

func vouchesQuestion(tool Tool) string {
	if fields := guessArguments(tool.ResultSchema).targets; len(fields) > 0 {
		return "If no outsider can write these fields, add vouches: " + list(fields) + "."
	}
	return "Do any fields of its result vouch?"
}

func effect(guess arguments) string {
	var parts []string
	if len(guess.targets) > 0 {
		parts = append(parts, "targets: "+list(guess.targets))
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
