package validate

import (
	"github.com/merge-arbiter/arbiterd/internal/evidence"
	"github.com/merge-arbiter/arbiterd/internal/match"
	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

// findVoters is step 1.
func findVoters(j *Judgement, g *Graph) {
	node, deps := j.Node, dependenciesOf(j.Node, g)
	if node.Stated != nil {
		var unknown bool
		if j.Poisoned, unknown = deps.judge(node.Stated.Inputs); j.Poisoned {
			j.Findings.addGraveIf(true, pb.FindingCode_FINDING_CODE_REJECTED_INPUT, nil)
		} else if unknown {
			j.Findings.add(pb.FindingCode_FINDING_CODE_INPUT_UNKNOWN, nil)
		}
		return
	}
	j.Voters = make([]*evidence.Branch, 0, len(node.Branches))
	var invalid, poisoned, unknown []*evidence.Branch
	for _, b := range node.Branches {
		if b.Discarded {
			continue
		}
		rejected, unnamed := deps.judge(b.Inputs)
		switch {
		case b.Failed():
		case b.Value.Flaw != match.NoFlaw:
			invalid = append(invalid, b)
		case rejected:
			poisoned = append(poisoned, b)
		default:
			j.Voters = append(j.Voters, b)
			if unnamed {
				unknown = append(unknown, b)
			}
		}
	}
	j.Findings.addAbout(pb.FindingCode_FINDING_CODE_INVALID_VALUE, invalid)
	j.Findings.addAbout(pb.FindingCode_FINDING_CODE_REJECTED_INPUT, poisoned)
	j.Findings.addAbout(pb.FindingCode_FINDING_CODE_INPUT_UNKNOWN, unknown)
}

// spoiled returns the failed, invalid and poisoned branches, which have a seat and no vote.
func spoiled(j *Judgement) []*evidence.Branch {
	return filter(j.Node.Branches, func(b *evidence.Branch) bool { return !b.Discarded && !b.Among(j.Voters) })
}

// dependencies sums up a node's dependencies, so that a consumer costs only as much as the inputs that it names.
type dependencies struct {
	graph *Graph
	// How many of them poison a consumer that does not name them, and how many leave its input unknown.
	rejectingSilence, ambiguous int
}

func dependenciesOf(node *evidence.Node, g *Graph) dependencies {
	deps := dependencies{graph: g}
	for _, dep := range node.Deps {
		switch output := &g.Judged(dep).Output; {
		case !hasInputFrom(node, dep):
		case output.ambiguous:
			deps.ambiguous++
		case output.rejectsSilence:
			deps.rejectingSilence++
		}
	}
	return deps
}

// hasInputFrom is false for a summary and a draft, because each lane behind the summary had an input of its own.
func hasInputFrom(node, dep *evidence.Node) bool { return !dep.Draft() || !node.Summarized() }

func (d dependencies) judge(inputs []evidence.Input) (rejected, unknown bool) {
	for _, in := range inputs {
		output := &d.graph.Judged(in.Dep).Output
		if output.rejects(in) {
			return true, false
		}
		if output.ambiguous && !output.leavesUnknown(in) {
			d.ambiguous--
		} else if output.rejectsSilence {
			d.rejectingSilence--
		}
	}
	return d.rejectingSilence > 0, d.ambiguous > 0
}

// MayBeReplaced reports whether the graph gives a reason for a given node, which had consumed these inputs, to change.
func MayBeReplaced(node *evidence.Node, consumed []evidence.Input, g *Graph) bool {
	rejected, _ := dependenciesOf(node, g).judge(consumed)
	return rejected || mayVary(node, g)
}
