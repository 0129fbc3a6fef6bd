package validate

import (
	"slices"

	"github.com/merge-arbiter/arbiterd/internal/evidence"
	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

// handedDown is the first half of step 6. It returns the mildest verdict that the node's dependencies leave it.
func handedDown(node *evidence.Node, g *Graph) pb.Verdict {
	verdict := pb.Verdict_VERDICT_COMMIT
	for _, dep := range node.Deps {
		if above := g.Judged(dep); above.Verdict == pb.Verdict_VERDICT_ESCALATE {
			return above.Verdict
		} else if !above.Output.Sound {
			verdict = pb.Verdict_VERDICT_PROVISIONAL
		}
	}
	return verdict
}

// checkCheckers is the second half, for a node that has a winner.
func checkCheckers(j *Judgement, g *Graph) {
	if len(j.Node.Checkers) == 0 {
		return
	}
	switch checkers := sortCheckers(j, g); {
	case len(checkers.dissenting) > 0:
		j.Findings.add(pb.FindingCode_FINDING_CODE_CROSS_CHECK_FAILED, nil)
	case len(checkers.confirming) > 0:
		if j.Verdict == pb.Verdict_VERDICT_PROVISIONAL {
			j.Verdict, j.LiftedBy = pb.Verdict_VERDICT_COMMIT, checkers.confirming[0]
			j.Findings = slices.DeleteFunc(j.Findings, func(f Finding) bool { return f.Effect == provisional })
		}
		j.Findings.add(pb.FindingCode_FINDING_CODE_CROSS_CHECKED, nil)
	default:
		j.Findings.add(pb.FindingCode_FINDING_CODE_CROSS_CHECK_UNSETTLED, nil)
	}
	j.Verdict = max(j.Verdict, verdicts[j.Findings.Worst()])
}

// checkers are a node's, by what they show. Each list is in order of id, and only the first two count.
type checkers struct{ confirming, dissenting, unsettled, replayed, tooFewLanes []*evidence.Node }

func sortCheckers(j *Judgement, g *Graph) (sorted checkers) {
	samples := map[string]bool{}
	for _, b := range j.Node.Branches {
		for id := range b.SampleIDs {
			samples[id] = true
		}
	}
	replays := func(b *evidence.Branch) bool {
		for id := range b.SampleIDs {
			if samples[id] {
				return true
			}
		}
		return false
	}
	for _, node := range slices.SortedFunc(slices.Values(j.Node.Checkers), evidence.ByID) {
		switch checker := g.Judged(node); {
		case !checker.Settled():
			sorted.unsettled = append(sorted.unsettled, node)
		case slices.ContainsFunc(checker.Count.Endorsers, replays):
			sorted.replayed = append(sorted.replayed, node)
		case winningKey(checker) != winningKey(j):
			sorted.dissenting = append(sorted.dissenting, node)
		case j.Node.BelowDraft && weakerThanItsDrafts(node):
			sorted.tooFewLanes = append(sorted.tooFewLanes, node)
		default:
			sorted.confirming = append(sorted.confirming, node)
		}
	}
	return sorted
}

// weakerThanItsDrafts reports whether a checker could have settled on the very draft that misled the checked node.
func weakerThanItsDrafts(checker *evidence.Node) bool {
	return slices.ContainsFunc(checker.Deps, func(dep *evidence.Node) bool {
		return dep.NearestDraft != nil && dep.NearestDraft.MaxFaults > checker.MaxFaults
	})
}

func nodeIDs(nodes []*evidence.Node) []string {
	ids := make([]string, len(nodes))
	for i, node := range nodes {
		ids[i] = node.ID
	}
	return ids
}
