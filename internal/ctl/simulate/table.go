package simulate

import (
	"fmt"
	"strings"

	"github.com/merge-arbiter/arbiterd/internal/ctl/render"
)

// Table returns the scores for a person.
func Table(rows []Row) string {
	var within, beyond, plans []Row
	for _, row := range rows {
		switch {
		case row.plan:
			plans = append(plans, row)
		case row.Arbiter.WithinBound:
			within = append(within, row)
		default:
			beyond = append(beyond, row)
		}
	}
	var out strings.Builder
	fmt.Fprintf(&out, "%s of each scenario. Re-expanded is a share of the runs; branches and cost are means for a run.\n",
		render.Count(rows[0].Arbiter.Runs, "run"))
	branches := func(s *Score) int { return s.Branches }
	writeScores(&out, "Within the fault bound", within, "branches", branches)
	writeScores(&out, "Beyond the bound, where nothing is promised", beyond, "branches", branches)
	writeScores(&out, "Where to spend: four cheap steps, then a costly one; any branch may be faulty", plans, "cost", func(s *Score) int { return s.Cost })
	writeRepairs(&out, within)

	var runs, byMajority, byArbiter int
	for _, row := range within {
		runs, byMajority, byArbiter = runs+row.Arbiter.Runs, byMajority+row.Majority.WrongCommits, byArbiter+row.Arbiter.WrongCommits
	}
	fmt.Fprintf(&out, "\nWrong commits in %d runs within the bound: %d by the majority, %d by the arbiter.\n", runs, byMajority, byArbiter)
	return out.String()
}

func writeScores(out *strings.Builder, title string, rows []Row, unit string, spent func(*Score) int) {
	const line = "%-20s %-9s %8v %8v %10v %12v %9v\n"
	fmt.Fprintf(out, "\n%s\n"+line, title, "scenario", "gate", "commits", "wrong", "escalated", "re-expanded", unit)
	for _, row := range rows {
		name := row.Arbiter.Scenario
		for _, s := range row.Scores() {
			fmt.Fprintf(out, line, name, s.Gate, s.Commits, s.WrongCommits, s.Escalations,
				percent(s.ReexpandedRuns, s.Runs), fmt.Sprintf("%.1f", float64(spent(s))/float64(s.Runs)))
			name = ""
		}
	}
}

func writeRepairs(out *strings.Builder, rows []Row) {
	const line = "%-20s %19s %24s %8s\n"
	fmt.Fprintf(out, "\nThe arbiter's extra branches as a share of restart's, on graphs of %d nodes or more\n"+line,
		largeGraph, "scenario", "asked at each node", "asked at the last node", "both")
	write := func(name string, repairs, restarts *Score) {
		fmt.Fprintf(out, line, name, percent(repairs.largeAskingEach, restarts.largeAskingEach), percent(repairs.largeAskingLast, restarts.largeAskingLast),
			percent(repairs.largeAskingEach+repairs.largeAskingLast, restarts.largeAskingEach+restarts.largeAskingLast))
	}
	for _, row := range rows {
		write(row.Arbiter.Scenario, &row.Arbiter, &row.Restart)
	}
}

func percent(part, whole int) string {
	if whole == 0 {
		return "-"
	}
	return fmt.Sprintf("%.1f%%", 100*float64(part)/float64(whole))
}
