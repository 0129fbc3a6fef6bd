package simulate

import (
	"context"

	"github.com/merge-arbiter/arbiterd/internal/ctl/simulate/world"
	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

// The gates, as the results name them.
const (
	Majority = "majority"
	Restart  = "restart"
	Arbiter  = "arbiter"
)

// maxBranches is the contract's default budget for a node. The restart gate is held to it too.
const maxBranches = 32

// A gate plays a task to its end. It returns the value that it commits, or "" if it escalates.
type gate struct {
	name string
	play func(*playing, context.Context) (string, error)
}

var gates = [...]gate{{Majority, (*playing).byMajority}, {Restart, (*playing).byRestart}, {Arbiter, (*playing).byRepair}}

// playing is one gate's go at a task.
type playing struct {
	task  *world.Task
	world *world.World
	// values holds what each node passes on.
	values       []string
	reexpansions int

	open func() Stream
	// withinBound makes a wrong COMMIT an error.
	withinBound bool
}

func (p *playing) byMajority(context.Context) (string, error) {
	for node, n := range p.task.Nodes {
		p.vote(node, n.Width, func([]*world.Branch) {})
	}
	return p.values[p.task.Last()], nil
}

// vote passes on a wave's commonest value, and runs another wave only if every branch crashed.
func (p *playing) vote(node, width int, report func([]*world.Branch)) {
	for {
		wave := p.world.Launch(node, width, p.values)
		report(wave)
		if p.values[node] = commonest(wave); p.values[node] != "" {
			return
		}
		p.reexpansions++
	}
}

// commonest gives a tie to the first responder.
func commonest(wave []*world.Branch) string {
	var best *world.Branch
	most := 0
	for _, b := range wave {
		if b.Crashed {
			continue
		}
		votes := 0
		for _, other := range wave {
			if other.Value == b.Value {
				votes++
			}
		}
		if votes > most || votes == most && b.Latency < best.Latency {
			best, most = b, votes
		}
	}
	if best == nil {
		return ""
	}
	return best.Value
}

func (p *playing) plannedWidths() []int {
	widths := make([]int, len(p.task.Nodes))
	for node, n := range p.task.Nodes {
		widths[node] = n.Width
	}
	return widths
}

func (p *playing) byRepair(ctx context.Context) (string, error) {
	o := newOrchestrator(p, true)
	decision, err := o.run(ctx, p.plannedWidths())
	return decision.GetValue(), err
}

// byRestart starts over whenever the arbiter asks for new branches. It widens the nodes that were
// found too thin, or it could never commit.
func (p *playing) byRestart(ctx context.Context) (string, error) {
	widths := p.plannedWidths()
	for {
		o := newOrchestrator(p, false)
		decision, err := o.run(ctx, widths)
		if err != nil || final(decision) {
			return decision.GetValue(), err
		}
		for _, finding := range decision.Findings {
			if finding.Code == pb.FindingCode_FINDING_CODE_UNDER_REPLICATED {
				widths[o.index[finding.NodeId]] = p.task.FullWidth()
			}
		}
		for node, width := range widths {
			if p.world.Launched(node)+width > maxBranches {
				return "", nil
			}
		}
		p.world.Restart()
		p.reexpansions++
	}
}

func final(decision *pb.Decision) bool {
	return decision.Verdict == pb.Verdict_VERDICT_COMMIT || decision.Verdict == pb.Verdict_VERDICT_ESCALATE
}
