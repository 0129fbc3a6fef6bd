package render

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/merge-arbiter/arbiterd/internal/printable"
	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

// mostLines bounds the targets and the samples that one decision shows.
const mostLines = 8

// Lead returns the lead that a node was set to need, or 0 if there is none or a floor has raised it.
func Lead(d *pb.Decision, req *pb.ArbitrateRequest, nodeID string) uint32 {
	if slices.Contains(d.GetRaised(), "quorum") {
		return 0
	}
	var own *pb.Quorum
	for _, node := range req.GetNodes() {
		if node.GetId() == nodeID {
			own = node.GetQuorum()
		}
	}
	return cmp.Or(own, req.GetPolicy().GetQuorum(), d.GetExplanation().GetPolicy().GetQuorum()).GetLead()
}

// Raised says which settings a floor raised.
func Raised(d *pb.Decision) string {
	return "The workflow's floor raised " + strings.Join(d.GetRaised(), ", ") + "."
}

// Abridged says what an abridged decision lacks.
const Abridged = "This answer is abridged: details were left out to keep it small. The verdict, and a committed value, are whole."

// Targets returns the branches' distinct targets, those that are not vouched first.
func Targets(branches []*pb.Branch) []*pb.Target {
	var unvouched, vouched []*pb.Target
	seen := map[string]bool{}
	for _, branch := range branches {
		for _, target := range branch.GetTargets() {
			key := fmt.Sprintf("%q%q%t", target.GetName(), target.GetValue(), target.GetVouched())
			switch {
			case seen[key]:
			case target.GetVouched():
				vouched = append(vouched, target)
			default:
				unvouched = append(unvouched, target)
			}
			seen[key] = true
		}
	}
	return append(unvouched, vouched...)
}

// Target says whether a target is vouched and, if not, where it came from. It holds users' text unescaped.
func Target(t *pb.Target) string {
	text := printable.Clip(t.GetName(), 80) + " " + Quote(t.GetValue(), 80)
	switch {
	case t.GetVouched():
		return text + " is vouched."
	case t.GetOrigin() == "":
		return text + " is not vouched, and its origin is unknown."
	}
	return text + " is not vouched. Origin: " + printable.Clip(t.GetOrigin(), 160) + "."
}

// SampleIDs returns all of a branch's sample ids, in order and each once.
func SampleIDs(branch *pb.Branch) []string {
	ids := slices.Clone(branch.GetSampleIds())
	if branch.GetSampleId() != "" {
		ids = append(ids, branch.GetSampleId())
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}

// SharedSamples names each sample id that several of the branches have. It holds users' text unescaped.
func SharedSamples(branches []*pb.Branch) []string {
	holders, seen := map[string][]string{}, map[string]bool{}
	for _, branch := range branches {
		if seen[branch.GetId()] || branch.GetStatus() == pb.BranchStatus_BRANCH_STATUS_DISCARDED {
			continue
		}
		seen[branch.GetId()] = true
		for _, id := range SampleIDs(branch) {
			holders[id] = append(holders[id], printable.Clip(branch.GetId(), 40))
		}
	}
	var lines []string
	for _, id := range slices.Sorted(maps.Keys(holders)) {
		if len(holders[id]) > 1 {
			lines = append(lines, fmt.Sprintf("%s share the sample id %s.", List(holders[id], 5), Quote(id, 60)))
		}
	}
	return lines
}

func targets(d *pb.Decision, branches []*pb.Branch) []string {
	var lines []string
	for _, target := range Targets(branchesOf(d.GetNodeId(), branches)) {
		lines = append(lines, Target(target))
	}
	return firstLines(lines)
}

func sharedSamples(d *pb.Decision, branches []*pb.Branch) []string {
	if !slices.Contains(d.GetContamination(), pb.Contamination_CONTAMINATION_CORRELATED) {
		return nil
	}
	return firstLines(SharedSamples(branchesOf(d.GetNodeId(), branches)))
}

func branchesOf(nodeID string, branches []*pb.Branch) []*pb.Branch {
	return slices.DeleteFunc(slices.Clone(branches), func(b *pb.Branch) bool {
		return b.GetNodeId() != nodeID || b.GetStatus() == pb.BranchStatus_BRANCH_STATUS_DISCARDED
	})
}

func firstLines(lines []string) []string {
	if len(lines) <= mostLines {
		return lines
	}
	return append(lines[:mostLines], fmt.Sprintf("And %d more.", len(lines)-mostLines))
}
