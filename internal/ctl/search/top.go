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
	filter            *Filter
	decisions, ranked int
	first, last       time.Time

	verdicts, findings, tools, keys, nodes, domains, workflows, runs, callers counter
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
	if t.decisions++; t.decisions == 1 || e.Time.Before(t.first) {
		t.first = e.Time
	}
	if e.Time.After(t.last) {
		t.last = e.Time
	}
	if !isRefusal(e.Decision) && !t.filter.AsksForOutcomes() {
		return
	}
	t.ranked++
	var findings, tools, keys, nodes, domains []string
	for _, finding := range t.causes(e.Decision) {
		findings, nodes = append(findings, render.Name(finding.GetCode())), append(nodes, withoutTurn(finding.GetNodeId()))
		tools, keys = append(tools, toolsOf(finding)...), append(keys, keysOf(finding)...)
		domains = append(domains, e.domainsOf(finding)...)
	}
	if nodes == nil {
		nodes = []string{withoutTurn(e.Decision.GetNodeId())}
	}
	t.verdicts.add(render.Name(e.Decision.GetVerdict()))
	t.findings.add(findings...)
	t.tools.add(tools...)
	t.keys.add(keys...)
	t.nodes.add(nodes...)
	t.domains.add(domains...)
	t.workflows.add(e.WorkflowName())
	if e.RunID != "" {
		t.runs.add(e.RunID)
	}
	if e.Caller != "" {
		t.callers.add(e.Caller)
	}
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

// Report lists at most limit names of each kind.
func (t *Top) Report(limit int) Report {
	return Report{
		Decisions: t.decisions, Ranked: t.ranked, First: t.first, Last: t.last, refusalsOnly: !t.filter.AsksForOutcomes(),
		Verdicts: t.verdicts.ranking(limit), Findings: t.findings.ranking(limit), Tools: t.tools.ranking(limit),
		Keys: t.keys.ranking(limit), Nodes: t.nodes.ranking(limit), FaultDomains: t.domains.ranking(limit),
		Workflows: t.workflows.ranking(limit), Runs: t.runs.ranking(limit), Callers: t.callers.ranking(limit),
	}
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
	for _, section := range []struct {
		title string
		Ranking
	}{
		{"Verdicts", r.Verdicts}, {"Findings", r.Findings}, {"Tools", r.Tools}, {"Keys", r.Keys}, {"Nodes", r.Nodes},
		{"Fault domains", r.FaultDomains}, {"Workflows", r.Workflows}, {"Runs", r.Runs}, {"Callers", r.Callers},
	} {
		section.write(&out, section.title, r.Ranked)
	}
	return out.String()
}

func (r Ranking) write(out *strings.Builder, title string, total int) {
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
