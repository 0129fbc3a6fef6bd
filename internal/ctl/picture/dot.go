package picture

import (
	"fmt"
	"slices"
	"strings"

	"github.com/merge-arbiter/arbiterd/internal/ctl/render"
	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

type drawing struct {
	*graph
	shown []*step
	out   strings.Builder
}

// DOT draws a decision that has its explanation. The picture's size is bounded, whatever the graph's.
func DOT(req *pb.ArbitrateRequest, decision *pb.Decision) string {
	d := &drawing{graph: newGraph(req, decision)}
	d.shown = d.choose()
	d.out.WriteString("digraph decision {\n")
	d.line(`graph [rankdir=LR, ranksep=0.7, nodesep=0.35, pad=0.2, bgcolor=white, fontname="Helvetica", fontsize=14, labelloc=t, label=<%s<br/> >]`, d.title())
	d.line(`node [shape=plain, fontname="Helvetica", fontsize=12]`)
	d.line(`edge [color="%s", fontcolor="%s", fontname="Helvetica", fontsize=10, arrowsize=0.8]`, grey, grey)
	for _, s := range d.shown {
		s.makeRows()
		d.line("%s [label=<%s>]", s.name, d.label(s))
	}
	for _, s := range d.shown {
		for _, upstream := range s.upstream {
			if upstream.name != "" {
				d.connect(upstream, s)
			}
		}
		d.sharedKeys(s)
	}
	d.fold()
	d.remedies()
	return d.out.String() + "}\n"
}

func (d *drawing) line(format string, args ...any) { fmt.Fprintf(&d.out, "  "+format+"\n", args...) }

func (d *drawing) title() string {
	title := escape(short(d.decision.GetNodeId())) + ": " + render.Name(d.decision.GetVerdict())
	if value := d.decision.GetValue(); value != "" {
		title += " " + shown(value)
	} else if candidate := d.decision.GetCandidate(); candidate != "" {
		title += ", " + shown(candidate) + " is held back"
	}
	return "<b>" + title + "</b>"
}

// connect draws who consumed what if that tells the rows apart, and one plain edge otherwise.
func (d *drawing) connect(from, to *step) {
	if from.node.GetCrossCheckOf() == to.id() {
		d.line(`%s:head:e -> %s:head:w [style=dashed, label="cross-checks"]`, from.name, to.name)
		return
	}
	var edges []string
	telling := false
	for _, consumer := range to.rows {
		i := slices.IndexFunc(consumer.inputs, func(input *pb.Input) bool { return input.GetNodeId() == from.id() })
		if i < 0 {
			continue
		}
		input, tail := consumer.inputs[i], "head"
		if source := from.source(input); source != nil {
			tail = source.port + "out"
		}
		// A draft's edges are the lanes. Its text is long, and stands in its row.
		isLane, words := from.node.GetDraft(), ""
		if telling = telling || isLane; !isLane {
			words = shown(input.GetValue())
		}
		style := fmt.Sprintf("label=<%s >", words)
		if won := from.endorses(input); !won && consumer.standing == pb.Standing_STANDING_POISONED {
			style = fmt.Sprintf(`label=<%s rejected>, color="%s", fontcolor="%s", penwidth=2`, words, red, red)
			telling = true
		} else if !won && from.report.GetVerdict() != pb.Verdict_VERDICT_COMMIT {
			style = fmt.Sprintf(`label=<%s unsettled>, color="%s", fontcolor="%s", penwidth=1.5`, words, amber, amber)
			telling = true
		}
		edges = append(edges, fmt.Sprintf("%s:%s:e -> %s:%sin:w [%s]", from.name, tail, to.name, consumer.port, style))
	}
	if !telling {
		edges = []string{fmt.Sprintf("%s:head:e -> %s:head:w", from.name, to.name)}
	}
	for _, edge := range edges {
		d.line("%s", edge)
	}
}

// sharedKeys draws the keys behind ENTANGLED: who else wrote each, and which voters read it.
func (d *drawing) sharedKeys(s *step) {
	for _, finding := range s.findings {
		if finding.GetCode() != pb.FindingCode_FINDING_CODE_ENTANGLED {
			continue
		}
		for i, key := range finding.GetSubjects()[:min(len(finding.GetSubjects()), 3)] {
			name := fmt.Sprintf("%skey%d", s.name, i)
			d.line(`%s [shape=cylinder, color="%s", label=<%s<br/>%s>]`, name, red, escape(short(key)),
				`<font point-size="10">`+colored(red, "written by "+escape(render.List(d.writers(key), 3)))+"</font>")
			for _, r := range s.rows {
				if slices.ContainsFunc(r.branches, func(b *pb.Branch) bool {
					return reads(b, key) && slices.Contains(finding.GetBranchIds(), b.GetId())
				}) {
					d.line(`%s -> %s:%sin:w [label="read", color="%s", fontcolor="%s", penwidth=2]`, name, s.name, r.port, red, red)
				}
			}
		}
	}
}

func (d *drawing) writers(key string) []string {
	var ids []string
	for _, branch := range d.request.GetBranches() {
		if slices.ContainsFunc(branch.GetLedger().GetWrites(), func(write *pb.Write) bool { return write.GetKey() == key }) {
			ids = append(ids, branch.GetId())
		}
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}

func reads(branch *pb.Branch, key string) bool {
	return slices.ContainsFunc(branch.GetLedger().GetReads(), func(read *pb.Read) bool {
		return read.GetKey() == key || read.GetPrefix() && strings.HasPrefix(key, read.GetKey())
	})
}

func (d *drawing) fold() {
	if len(d.shown) == len(d.steps) {
		return
	}
	verdicts := map[string]int{}
	for _, s := range d.steps {
		if s.name == "" {
			verdicts[render.Name(s.report.GetVerdict())]++
		}
	}
	d.line(`folded [shape=box3d, margin=0.15, color="%s", fontcolor="%s", label=<%s<br/>%s>]`,
		grey, grey, render.Count(len(d.steps)-len(d.shown), "more node"), render.Ranking(verdicts))
	for _, s := range d.shown {
		drawn, folded := s.behindFold()
		for _, ancestor := range drawn {
			d.line(`%s:head:e -> %s:head:w [style=dotted, label="through folded nodes"]`, ancestor.name, s.name)
		}
		if folded && (len(drawn) == 0 || s.id() == d.decision.GetNodeId()) {
			d.line(`folded -> %s:head:w [style=dotted]`, s.name)
		}
	}
}

func (d *drawing) remedies() {
	for i, remedy := range d.decision.GetRemedies() {
		s := d.byID[remedy.GetNodeId()]
		if s == nil || s.name == "" {
			continue
		}
		when := "Next"
		if i > 0 {
			when = "Later"
		}
		d.line(`remedy%d [shape=note, margin=0.08, style=filled, fillcolor="#ddf4ff", color="%s", label=<%s>]`, i, blue, remedyLabel(when, remedy))
		d.line(`{rank=same; %s -> remedy%d [dir=back, style=dashed, color="%s"]}`, s.name, i, blue)
	}
}
