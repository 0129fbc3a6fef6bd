package calibrate

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/merge-arbiter/arbiterd/internal/ctl/render"
	"github.com/merge-arbiter/arbiterd/internal/printable"
)

func percent(share float64) string { return fmt.Sprintf("%.1f%%", 100*share) }

// askedFor shows a share as the user gave it.
func askedFor(share float64) string { return fmt.Sprintf("%.6g%%", 100*share) }

type report struct {
	*Result
	strings.Builder
}

// Text returns the result for a person. The lines for the operator's file name the given workflow.
func (r *Result) Text(workflow string) string {
	out := &report{Result: r}
	out.paragraph("Tried %d policies on %s, with %s from %s. %s", r.Policies, render.Count(r.Questions, "question"),
		render.Count(r.Samples, "sample"), render.Count(len(r.models), "model"), r.Note)
	if r.Certified {
		out.paragraph("Chosen: %s. It commits %s of the questions, and %s of those commits are wrong. "+
			"With %s confidence, at most %s of its commits are wrong on further questions like these.",
			r.describe(r.Score), percent(r.CommitShare), percent(r.WrongShare), askedFor(r.Confidence), askedFor(r.MaxError))
	} else {
		out.paragraph("%s", r.Refusal())
	}
	out.table()
	out.pairs()
	if r.Certified {
		out.settings(workflow)
	}
	return strings.TrimPrefix(out.String(), "\n")
}

// Refusal says how far the search got, if no policy is certified. It holds users' text unescaped.
func (r *Result) Refusal() string {
	text := fmt.Sprintf("No policy can be certified to make at most %s wrong commits with %s confidence.", askedFor(r.MaxError), askedFor(r.Confidence))
	if r.Nearest != nil {
		text += fmt.Sprintf(" The best bound reached is %.2f%%, by %s.", 100*r.Nearest.WrongBound, r.describe(r.Nearest))
	} else {
		text += " The best bound reached is 100%."
	}
	if r.MoreQuestions > 0 {
		return text + fmt.Sprintf(" It would take about %d more questions like these.", r.MoreQuestions)
	}
	return text + " More questions like these would not help, as no policy is clearly within the limit even on these. " +
		"Try other models, or raise --max-branches or --max-error."
}

func (r *Result) describe(s *Score) string {
	return fmt.Sprintf("a lead of %d within %s from %s", s.Lead, render.Count(s.MaxBranches, "sample"), r.who(s))
}

func (r *Result) who(s *Score) string {
	switch {
	case len(s.Models) == 1:
		return printable.Clip(s.Models[0], 60)
	case len(s.Models) == len(r.models):
		return fmt.Sprintf("all %d models in turn", len(s.Models))
	}
	return strings.Join(s.Models, ", ") + " in turn"
}

func (r *report) paragraph(format string, values ...any) {
	text := printable.Text(strings.TrimSpace(fmt.Sprintf(format, values...)))
	r.WriteString("\n" + strings.Join(render.Wrap(text, 100), "\n") + "\n")
}

func (r *report) table() {
	const row = "%-24s %8s %7s %7s %8s %7s  %s\n"
	fmt.Fprintf(r, "\n"+row, "policy", "commits", "wrong", "bound", "samples", "tokens", "models")
	write := func(name string, s *Score) {
		bound, tokens := "-", "-"
		if s.WrongBound > 0 {
			bound = percent(s.WrongBound)
		}
		if s.MeanTokens > 0 {
			tokens = fmt.Sprintf("%.0f", s.MeanTokens)
		}
		if s.Kind != oneSample {
			name += fmt.Sprintf(", at most %d", s.MaxBranches)
		}
		fmt.Fprintf(r, row, name, percent(s.CommitShare), percent(s.WrongShare), bound, fmt.Sprintf("%.1f", s.MeanBranches), tokens, printable.Text(r.who(s)))
	}
	if best := cmp.Or(r.Score, r.Nearest); best != nil {
		write(fmt.Sprintf("lead %d", best.Lead), best)
	}
	for _, kind := range []string{majority, oneSample} {
		for _, s := range r.Baselines {
			if s.Kind == kind {
				write(kind, &s)
			}
		}
	}
}

func (r *report) pairs() {
	r.paragraph("How often two samples are wrong with the same answer. A vote cannot catch such a mistake, so low is good.")
	for i := range r.models {
		fmt.Fprintf(r, "%7d", i+1)
	}
	for i, a := range r.models {
		r.WriteString("\n")
		for _, b := range r.models {
			cell := "-"
			if at := slices.IndexFunc(r.Pairs, func(p Pair) bool { return p.Models == [2]string{a, b} || p.Models == [2]string{b, a} }); at >= 0 {
				cell = percent(r.Pairs[at].SameWrong)
			}
			fmt.Fprintf(r, "%7s", cell)
		}
		fmt.Fprintf(r, "  %d %s", i+1, printable.Text(printable.Clip(a, 60)))
	}
	r.WriteString("\n")
}

func (r *report) settings(workflow string) {
	r.paragraph("For the operator's file:")
	fmt.Fprintf(r, "\nworkflows:\n  %s:\n    policy: {quorum: {lead: %d}, max_branches: %d, max_faults: %d, value_match: %s}\n",
		render.YAMLScalar(workflow), r.Lead, r.MaxBranches, r.MaxFaults, r.ValueMatch)
	var names, witnesses []string
	for i, model := range r.Models {
		names = append(names, render.YAMLScalar(model))
		// The agent's own model gives the first sample, so its next turn comes last.
		witnesses = append(witnesses, "{model: "+render.YAMLScalar(r.Models[(i+1)%len(r.Models)])+"}")
	}
	fmt.Fprintf(r, "    # Give ask these models, in this order: %s\n", strings.Join(names, ", "))
	if len(names) > 1 {
		fmt.Fprintf(r, "    # Behind the gateway, let the agent use %s, and add this under gateway:\n    #   witnesses: [%s]\n", names[0], strings.Join(witnesses, ", "))
	}
}
