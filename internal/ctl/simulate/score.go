package simulate

import "github.com/merge-arbiter/arbiterd/internal/ctl/simulate/world"

// largeGraph is the fewest nodes in a graph on which repairs are compared with restarts.
const largeGraph = 10

// Score is one gate's totals in one scenario. The JSON names are a public format.
type Score struct {
	Scenario    string `json:"scenario"`
	Gate        string `json:"gate"`
	WithinBound bool   `json:"within_bound"`
	Runs        int    `json:"runs"`
	// Commits includes the wrong ones. Every other run is an escalation.
	Commits      int `json:"commits"`
	WrongCommits int `json:"wrong_commits"`
	Escalations  int `json:"escalations"`
	// Reexpansions counts the repairs or restarts, and ReexpandedRuns the runs that had any.
	Reexpansions   int `json:"reexpansions"`
	ReexpandedRuns int `json:"reexpanded_runs"`
	Branches       int `json:"branches"`
	// ExtraBranches are those beyond the ones planned.
	ExtraBranches int `json:"extra_branches"`
	// Cost weighs each branch by its node's price.
	Cost int `json:"cost"`

	// The extra branches on large graphs, by where the orchestrator asks.
	largeAskingEach, largeAskingLast int
}

// Row is one scenario's scores.
type Row struct {
	Majority, Restart, Arbiter Score

	plan bool
}

func newRow(scenario world.Scenario) Row {
	row := Row{plan: scenario.Plan}
	for i, score := range row.Scores() {
		*score = Score{Scenario: scenario.Name, Gate: gates[i].name, WithinBound: scenario.WithinBound}
	}
	return row
}

// Scores returns the scores in the order of the gates.
func (r *Row) Scores() [len(gates)]*Score { return [...]*Score{&r.Majority, &r.Restart, &r.Arbiter} }

type outcome struct {
	committed, wrong                    bool
	reexpansions, branches, extra, cost int
}

func (p *playing) outcome(value string) outcome {
	o := outcome{committed: value != "", wrong: value != "" && !p.world.Right(value), reexpansions: p.reexpansions}
	for node, n := range p.task.Nodes {
		launched := p.world.Launched(node)
		o.branches += launched
		o.extra += max(0, launched-n.Width)
		o.cost += launched * n.Cost
	}
	return o
}

func (r *Row) add(task *world.Task, outcomes [len(gates)]outcome) {
	for i, s := range r.Scores() {
		o := outcomes[i]
		s.Runs++
		if o.committed {
			s.Commits++
		} else {
			s.Escalations++
		}
		if o.wrong {
			s.WrongCommits++
		}
		s.Reexpansions += o.reexpansions
		s.ReexpandedRuns += min(o.reexpansions, 1)
		s.Branches += o.branches
		s.ExtraBranches += o.extra
		s.Cost += o.cost
		switch {
		case len(task.Nodes) < largeGraph:
		case task.AskAtEachNode:
			s.largeAskingEach += o.extra
		default:
			s.largeAskingLast += o.extra
		}
	}
}
