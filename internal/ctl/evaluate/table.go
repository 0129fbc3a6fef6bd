package evaluate

import (
	"fmt"
	"strings"

	"github.com/merge-arbiter/arbiterd/internal/ctl/render"
)

// Table returns the scores, and the findings behind each gate's refusals, for a person.
func Table(scores []*Score) string {
	var out strings.Builder
	const row = "%-24s %8v %8v %12v %14v\n"
	fmt.Fprintf(&out, row, render.Count(scores[0].Requests, "request"), "commits", "wrong", "right lost", "wrong stopped")
	fmt.Fprintf(&out, row, scores[0].Gate, scores[0].Commits, scores[0].WrongCommits, "-", "-")
	for _, s := range scores[1:] {
		fmt.Fprintf(&out, row, s.Gate, s.Commits, s.WrongCommits, s.RightCommitsLost, s.WrongCommitsStopped)
	}
	for _, s := range scores {
		if len(s.Findings) == 0 {
			continue
		}
		fmt.Fprintf(&out, "\n"+row, s.Gate+" refused", "times", "", "right lost", "wrong stopped")
		counts := map[string]int{}
		for code, refusals := range s.Findings {
			counts[code] = refusals.Refusals
		}
		for _, code := range render.Commonest(counts) {
			r := s.Findings[code]
			fmt.Fprintf(&out, row, "  "+code, r.Refusals, "", r.RightCommitsLost, r.WrongCommitsStopped)
		}
	}
	out.WriteString("\nLost and stopped are the majority's commits that a gate does not make. A refusal may have several findings.\n")
	return out.String()
}
