package picture

import (
	"cmp"
	"fmt"
	"html"
	"strings"

	"github.com/merge-arbiter/arbiterd/internal/ctl/render"
	"github.com/merge-arbiter/arbiterd/internal/printable"
	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

const (
	green  = "#1a7f37"
	amber  = "#9a6700"
	orange = "#bc4c00"
	red    = "#cf222e"
	blue   = "#0969da"
	grey   = "#57606a"
	pale   = "#f6f8fa"
)

// Color never stands alone: each verdict and standing is spelled out as well.
var (
	verdictColors  = map[pb.Verdict]string{pb.Verdict_VERDICT_COMMIT: green, pb.Verdict_VERDICT_PROVISIONAL: amber, pb.Verdict_VERDICT_REEXPAND: orange}
	standingColors = map[pb.Standing]string{
		pb.Standing_STANDING_ENDORSED:  "#dafbe1",
		pb.Standing_STANDING_POISONED:  "#ffd8d3",
		pb.Standing_STANDING_DUPLICATE: "#fbefff",
		pb.Standing_STANDING_VOID:      "#fff1e5",
		pb.Standing_STANDING_FAILED:    "#e6e9ed",
		pb.Standing_STANDING_DISCARDED: "#e6e9ed",
	}
)

// escape makes text inert in an HTML-like label, where Graphviz also expands \N and its kin.
func escape(text string) string {
	return strings.ReplaceAll(html.EscapeString(printable.Text(text)), `\`, `\\`)
}

func short(id string) string { return printable.Clip(id, 40) }

func wrapped(text string, width int) string {
	var out strings.Builder
	for _, line := range render.Wrap(text, width) {
		out.WriteString(escape(printable.Clip(line, 2*width)) + `<br align="left"/>`)
	}
	return out.String()
}

func colored(color, markup string) string {
	return fmt.Sprintf(`<font color="%s">%s</font>`, color, markup)
}

func (g *graph) label(s *step) string {
	var table strings.Builder
	wide := func(attributes, markup string) {
		fmt.Fprintf(&table, "    <tr><td colspan=\"3\" align=\"left\" %s>%s</td></tr>\n", attributes, markup)
	}
	color, state := cmp.Or(verdictColors[s.report.GetVerdict()], red), render.Name(s.report.GetVerdict())
	if s.node.GetDraft() && s.report.GetVerdict() == pb.Verdict_VERDICT_PROVISIONAL && len(s.findings) == 0 {
		color, state = grey, "draft" // No draft gets further than PROVISIONAL.
	}
	fmt.Fprintf(&table, "<table border=\"1\" color=\"%s\" bgcolor=\"white\" cellborder=\"0\" cellspacing=\"0\" cellpadding=\"5\">\n", color)
	wide(fmt.Sprintf(`port="head" bgcolor="%s"`, color), colored("white", "<b>"+escape(short(s.id()))+": "+state+"</b>"))
	wide(`bgcolor="`+pale+`"`, colored(grey, s.countLine(render.Lead(g.decision, g.request, s.id()))))
	for _, r := range s.rows {
		table.WriteString(r.markup())
	}
	if s.moreBranches > 0 {
		wide("", colored(grey, "and "+render.Count(s.moreBranches, "more branch")))
	}
	for _, line := range g.evidenceLines(s) {
		wide(`bgcolor="`+pale+`"`, line)
	}
	if path := g.decision.GetPath(); path.GetWeakestNode() == s.id() && s.id() != g.decision.GetNodeId() {
		text := fmt.Sprintf("weakest ancestor: %s, needs %d", render.Count(path.GetReplicas(), "replica"), path.GetRequired())
		if path.GetReplicas() < path.GetRequired() {
			wide(`bgcolor="`+pale+`"`, colored(red, "<b>"+text+"</b>"))
		} else {
			wide(`bgcolor="`+pale+`"`, colored(grey, text))
		}
	}
	if len(s.findings) > 0 {
		wide(`bgcolor="`+pale+`"`, s.findingLines(color))
	}
	return table.String() + "  </table>"
}

// evidenceLines shows the step's targets, the samples that it counted once, and what a floor raised.
func (g *graph) evidenceLines(s *step) []string {
	const most, width = 3, 48
	var lines []string
	targets := render.Targets(s.branches)
	for _, target := range targets[:min(len(targets), most)] {
		color := red
		if target.GetVouched() {
			color = grey
		}
		lines = append(lines, colored(color, wrapped(render.Target(target), width)))
	}
	if len(targets) > most {
		lines = append(lines, colored(grey, "and "+render.Count(len(targets)-most, "more target")))
	}
	if s.has(pb.FindingCode_FINDING_CODE_CORRELATED_VOTES) {
		shared := render.SharedSamples(s.branches)
		for _, text := range shared[:min(len(shared), most)] {
			lines = append(lines, colored(grey, wrapped(text, width)))
		}
	}
	if s.id() == g.decision.GetNodeId() && len(g.decision.GetRaised()) > 0 {
		lines = append(lines, colored(blue, wrapped(render.Raised(g.decision), width)))
	}
	if s.id() == g.decision.GetNodeId() && g.decision.GetAbridged() {
		lines = append(lines, colored(grey, wrapped(render.Abridged, width)))
	}
	return lines
}

func (s *step) countLine(lead uint32) string {
	switch count := s.report.GetCount(); {
	case s.node.GetGiven() != nil:
		return "given, not voted on"
	case s.node.GetDraft():
		return "a draft, not voted on"
	case count != nil && s.node.GetSummary() != nil:
		return "summary: " + render.Seats(count, lead)
	case count != nil:
		return render.Seats(count, lead)
	}
	return "void: not counted"
}

func (s *step) findingLines(color string) string {
	var lines strings.Builder
	for _, finding := range s.findings {
		if finding.GetEffect() == pb.Effect_EFFECT_NOTE {
			lines.WriteString(colored(grey, "note: "+render.Name(finding.GetCode())))
		} else {
			lines.WriteString(colored(color, render.Name(finding.GetCode())))
		}
		lines.WriteString(`<br align="left"/>`)
	}
	return `<font point-size="10">` + lines.String() + "</font>"
}

// markup gives the row a port at either end, for the edges that come and go.
func (r *row) markup() string {
	var ids []string
	for _, branch := range r.branches {
		ids = append(ids, short(branch.GetId()))
	}
	who, standing := "value", "stated"
	if len(ids) > 0 {
		who = wrapped(render.List(ids, 8), 26)
	}
	if r.standing != pb.Standing_STANDING_UNSPECIFIED {
		standing = strings.ToLower(render.Name(r.standing))
	}
	if r.lane > 0 {
		standing += fmt.Sprint(", lane ", r.lane)
	}
	if r.parent != "" {
		standing += ", from " + escape(printable.Clip(r.parent, 12))
	}
	cell := `align="left" bgcolor="` + cmp.Or(standingColors[r.standing], "white") + `"`
	return fmt.Sprintf("    <tr><td port=\"%sin\" %s>%s</td><td %s>%s</td><td port=\"%sout\" %s>%s</td></tr>\n",
		r.port, cell, who, cell, shown(r.value), r.port, cell, colored(grey, standing))
}

func shown(value string) string {
	if strings.TrimSpace(value) == "" {
		return "(blank)"
	}
	return "“" + escape(printable.Clip(value, 28)) + "”"
}

// remedyLabel has a row for each line, as Graphviz sets the lines of one cell too close.
func remedyLabel(when string, remedy *pb.Remedy) string {
	const line = `<tr><td align="left">%s</td></tr>`
	rows := fmt.Sprintf(line, "<b>"+when+": "+render.Name(remedy.GetAction())+"</b>")
	for _, text := range render.Wrap(render.Remedy(remedy), 44) {
		rows += fmt.Sprintf(line, escape(printable.Clip(text, 60)))
	}
	return `<table border="0" cellspacing="0" cellpadding="2">` + rows + "</table>"
}
