package search

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/merge-arbiter/arbiterd/internal/arbiter"
	"github.com/merge-arbiter/arbiterd/internal/ctl/render"
	"github.com/merge-arbiter/arbiterd/internal/printable"
	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

// Top counts what is behind the refusals, or behind the outcomes that its filter asks for.
type Top struct {
	filter *Filter
	counts Report
}

// NewTop starts a count of the entries that fit a filter.
func NewTop(filter *Filter) *Top { return &Top{filter: filter} }

func isRefusal(d *pb.Decision) bool {
	return d.GetVerdict() != pb.Verdict_VERDICT_COMMIT && !arbiter.OnlyWaits(d) && !render.AwaitsItsVote(d)
}

// causes leaves out the notes of a refusal, which did not cause it, unless the filter asks for them.
func (t *Top) causes(d *pb.Decision) []*pb.Finding {
	return slices.DeleteFunc(slices.Clone(d.GetFindings()), func(finding *pb.Finding) bool {
		if t.filter.findings != nil {
			return !t.filter.names(finding)
		}
		return finding.GetEffect() == pb.Effect_EFFECT_NOTE && isRefusal(d) && t.filter.contamination == nil
	})
}

// Add counts an entry.
func (t *Top) Add(e *Entry) {
	r := &t.counts
	if r.Decisions++; r.Decisions == 1 || e.Time.Before(r.First) {
		r.First = e.Time
	}
	if e.Time.After(r.Last) {
		r.Last = e.Time
	}
	if !isRefusal(e.Decision) && !t.filter.AsksForOutcomes() {
		return
	}
	r.Ranked++
	var findings, tools, keys, nodes, domains []string
	for _, finding := range t.causes(e.Decision) {
		findings, nodes = append(findings, render.Name(finding.GetCode())), append(nodes, withoutTurn(finding.GetNodeId()))
		tools, keys = append(tools, toolsOf(finding)...), append(keys, keysOf(finding)...)
		domains = append(domains, e.domainsOf(finding)...)
	}
	if nodes == nil {
		nodes = []string{withoutTurn(e.Decision.GetNodeId())}
	}
	r.Verdicts.add(render.Name(e.Decision.GetVerdict()))
	r.Findings.add(findings...)
	r.Tools.add(tools...)
	r.Keys.add(keys...)
	r.Nodes.add(nodes...)
	r.FaultDomains.add(domains...)
	r.Workflows.add(e.WorkflowName())
	r.Runs.add(e.RunID)
	r.Callers.add(e.Caller)
}

// Report is the outcome of a Top. A decision counts once for each name that is behind it.
type Report struct {
	// Decisions fit the filter, and Ranked of them are counted below.
	Decisions int       `json:"decisions"`
	Ranked    int       `json:"ranked"`
	First     time.Time `json:"first,omitzero"`
	Last      time.Time `json:"last,omitzero"`

	Verdicts     Ranking `json:"verdicts"`
	Findings     Ranking `json:"findings"`
	Tools        Ranking `json:"tools"`
	Keys         Ranking `json:"keys"`
	Nodes        Ranking `json:"nodes"`
	FaultDomains Ranking `json:"fault_domains"`
	Workflows    Ranking `json:"workflows"`
	Runs         Ranking `json:"runs"`
	Callers      Ranking `json:"callers"`

	refusalsOnly bool
}

type section struct {
	title string
	*Ranking
}

func (r *Report) sections() []section {
	return []section{
		{"Verdicts", &r.Verdicts}, {"Findings", &r.Findings}, {"Tools", &r.Tools}, {"Keys", &r.Keys}, {"Nodes", &r.Nodes},
		{"Fault domains", &r.FaultDomains}, {"Workflows", &r.Workflows}, {"Runs", &r.Runs}, {"Callers", &r.Callers},
	}
}

// Report lists at most limit names of each kind.
func (t *Top) Report(limit int) Report {
	report := t.counts
	report.refusalsOnly = !t.filter.AsksForOutcomes()
	for _, section := range report.sections() {
		section.rank(limit)
	}
	return report
}

func (r Report) String() string {
	if r.Decisions == 0 {
		return "No decision fits.\n"
	}
	var out strings.Builder
	if r.refusalsOnly {
		fmt.Fprintf(&out, "%s among ", render.Count(r.Ranked, "refusal"))
	}
	fmt.Fprintf(&out, "%s, from %s to %s.\n", render.Count(r.Decisions, "decision"), r.First.UTC().Format(time.RFC3339), r.Last.UTC().Format(time.RFC3339))
	for _, section := range r.sections() {
		section.write(&out, section.title, r.Ranked)
	}
	return out.String()
}

func (r *Ranking) write(out *strings.Builder, title string, total int) {
	if len(r.Top) == 0 {
		return
	}
	if r.Slack > 0 {
		title += fmt.Sprintf(" (too many to count exactly: each may be up to %d higher)", r.Slack)
	}
	fmt.Fprintf(out, "\n%s\n", title)
	for _, row := range r.Top {
		fmt.Fprintf(out, "%8d %4.0f%%  %s\n", row.Count, 100*float64(row.Count)/float64(total), printable.Text(printable.Clip(row.Name, 100)))
	}
	if r.More > 0 {
		fmt.Fprintf(out, "%16sand %d more\n", "", r.More)
	}
}
