// Package picture draws a decision's task graph in Graphviz's DOT language.
package picture

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/merge-arbiter/arbiterd/internal/match"
	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

// step is a node of the task graph, with all that the request and the decision say of it.
type step struct {
	node     *pb.Node
	report   *pb.NodeReport
	match    pb.ValueMatch
	findings []*pb.Finding
	// upstream holds the dependencies, then the cross-checks.
	upstream []*step
	branches []*pb.Branch // in the order of report.Branches

	name string // in DOT; empty if the step is folded away
	rows []*row
	// moreBranches did not fit in the rows.
	moreBranches int
}

type graph struct {
	request  *pb.ArbitrateRequest
	decision *pb.Decision
	steps    []*step // upstream first
	byID     map[string]*step
}

func newGraph(req *pb.ArbitrateRequest, decision *pb.Decision) *graph {
	nodes, branches := map[string]*pb.Node{}, map[string]*pb.Branch{}
	for _, node := range req.GetNodes() {
		nodes[node.GetId()] = node
	}
	for _, branch := range req.GetBranches() {
		branches[branch.GetId()] = branch
	}
	g := &graph{request: req, decision: decision, byID: map[string]*step{}}
	for _, report := range decision.GetExplanation().GetNodes() {
		s := &step{node: nodes[report.GetNodeId()], report: report}
		s.match = cmp.Or(s.node.GetValueMatch(), decision.GetExplanation().GetPolicy().GetValueMatch())
		for _, branch := range report.GetBranches() {
			s.branches = append(s.branches, branches[branch.GetBranchId()])
		}
		g.steps, g.byID[report.GetNodeId()] = append(g.steps, s), s
	}
	for _, s := range g.steps {
		for _, id := range slices.Compact(slices.Sorted(slices.Values(s.node.GetDependsOn()))) {
			if dependency := g.byID[id]; dependency != nil {
				s.upstream = append(s.upstream, dependency)
			}
		}
	}
	for _, s := range g.steps {
		if checked := g.byID[s.node.GetCrossCheckOf()]; checked != nil && !slices.Contains(checked.upstream, s) {
			checked.upstream = append(checked.upstream, s)
		}
	}
	for _, finding := range decision.GetFindings() {
		if s := g.byID[finding.GetNodeId()]; s != nil {
			s.findings = append(s.findings, finding)
		}
	}
	return g
}

func (s *step) id() string { return s.report.GetNodeId() }

// key is equal for the spellings that the step's matching takes for one value.
func (s *step) key(value string) string { return match.Of(value, s.match).Key }

const maxSteps = 12

// choose names the steps to draw and returns them, upstream first. If not all fit, it takes
// the node decided, the weakest, those to repair, a shared draft, the poison's sources, and a few unsettled inputs.
func (g *graph) choose() []*step {
	wanted := g.steps
	if merge := g.byID[g.decision.GetNodeId()]; len(g.steps) > maxSteps && merge != nil {
		wanted = []*step{merge, g.byID[g.decision.GetPath().GetWeakestNode()]}
		for _, remedy := range g.decision.GetRemedies() {
			wanted = append(wanted, g.byID[remedy.GetNodeId()])
		}
		for _, finding := range merge.findings {
			if finding.GetCode() == pb.FindingCode_FINDING_CODE_SHARED_DRAFT && len(finding.GetSubjects()) > 0 {
				wanted = append(wanted, g.byID[finding.GetSubjects()[0]])
			}
		}
		for _, s := range slices.Clone(wanted) {
			wanted = append(wanted, g.poisonSources(s)...)
		}
		unsettled := slices.DeleteFunc(slices.Clone(merge.upstream), func(s *step) bool { return s.report.GetVerdict() == pb.Verdict_VERDICT_COMMIT })
		wanted = append(wanted, unsettled[:min(len(unsettled), 3)]...)
	}
	chosen := map[*step]bool{}
	for _, s := range wanted {
		if s != nil && len(chosen) < maxSteps {
			chosen[s] = true
		}
	}
	var shown []*step
	for _, s := range g.steps {
		if chosen[s] {
			s.name = fmt.Sprint("n", len(shown))
			shown = append(shown, s)
		}
	}
	return shown
}

// poisonSources returns the dependencies from which a poisoned branch took a value that did not win there.
func (g *graph) poisonSources(s *step) []*step {
	if s == nil {
		return nil
	}
	var sources []*step
	for i, branch := range s.branches {
		if s.report.GetBranches()[i].GetStanding() != pb.Standing_STANDING_POISONED {
			continue
		}
		for _, input := range branch.GetInputs() {
			if source := g.byID[input.GetNodeId()]; source != nil && !source.endorses(input) {
				sources = append(sources, source)
			}
		}
	}
	return sources
}

// stated returns the value and inputs of a given or summarized step.
func (s *step) stated() (value string, inputs []*pb.Input, ok bool) {
	if summary := s.node.GetSummary(); summary != nil {
		return summary.GetValue(), summary.GetInputs(), true
	}
	given := s.node.GetGiven()
	return given.GetValue(), given.GetInputs(), given != nil
}

// consumed returns the place among a draft's branches of the one that an input stands for, or -1 if that is unknown.
func (s *step) consumed(input *pb.Input) int {
	return slices.IndexFunc(s.branches, func(b *pb.Branch) bool { return b.GetId() == input.GetBranchId() || len(s.branches) == 1 })
}

// endorses reports whether an input is the step's winner or, of a draft, a sound branch.
func (s *step) endorses(input *pb.Input) bool {
	if s.node.GetDraft() {
		i := s.consumed(input)
		return i >= 0 && s.report.GetBranches()[i].GetStanding() == pb.Standing_STANDING_DRAFTED &&
			(input.GetValue() == "" || input.GetValue() == s.branches[i].GetValue())
	}
	value := input.GetValue()
	if stated, _, ok := s.stated(); ok {
		return s.key(stated) == s.key(value) && !s.has(pb.FindingCode_FINDING_CODE_REJECTED_INPUT)
	}
	i := slices.IndexFunc(s.report.GetBranches(), func(b *pb.BranchReport) bool { return b.GetStanding() == pb.Standing_STANDING_ENDORSED })
	return i >= 0 && s.key(s.branches[i].GetValue()) == s.key(value)
}

func (s *step) has(code pb.FindingCode) bool {
	return slices.ContainsFunc(s.findings, func(f *pb.Finding) bool { return f.GetCode() == code })
}

// behindFold returns the drawn steps that reach s through folded ones, and whether any step next to s is folded.
func (s *step) behindFold() (drawn []*step, folded bool) {
	seen := map[*step]bool{s: true}
	for _, direct := range s.upstream {
		seen[direct] = direct.name != ""
		folded = folded || direct.name == ""
	}
	for queue := []*step{s}; len(queue) > 0; queue = queue[1:] {
		for _, next := range queue[0].upstream {
			if seen[next] {
				continue
			}
			if seen[next] = true; next.name == "" {
				queue = append(queue, next)
			} else {
				drawn = append(drawn, next)
			}
		}
	}
	return drawn, folded
}
