package simulate

import (
	"context"
	"fmt"
	"slices"

	"github.com/merge-arbiter/arbiterd/internal/ctl/render"
	"github.com/merge-arbiter/arbiterd/internal/ctl/simulate/world"
	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

// orchestrator runs a graph once, over one stream, and reports truthfully.
type orchestrator struct {
	*playing
	// repairs is false if it stops at the first remedy that asks for branches.
	repairs bool
	stream  Stream
	index   map[string]int
	// nodes holds each node as it was last declared.
	nodes      []*pb.Node
	sent       []*pb.ArbitrateStreamRequest
	next       *pb.ArbitrateStreamRequest
	stragglers []*pb.Branch
}

func newOrchestrator(p *playing, repairs bool) *orchestrator {
	return &orchestrator{
		playing: p, repairs: repairs, stream: p.open(), index: make(map[string]int, len(p.task.Nodes)),
		nodes: make([]*pb.Node, len(p.task.Nodes)), next: &pb.ArbitrateStreamRequest{Policy: policyOf(p.task)},
	}
}

// run returns the last node's COMMIT, or the decision that stopped it.
func (o *orchestrator) run(ctx context.Context, widths []int) (decision *pb.Decision, err error) {
	for node, width := range widths {
		o.index[o.task.Nodes[node].ID] = node
		if o.task.Nodes[node].Draft || !o.task.AskAtEachNode && node < o.task.Last() {
			o.vote(node, width, func(wave []*world.Branch) { o.report(node, wave) })
			continue
		}
		o.report(node, o.world.Launch(node, width, o.values))
		if decision, err = o.settle(ctx, node); err != nil || decision.Verdict != pb.Verdict_VERDICT_COMMIT {
			break
		}
	}
	return decision, err
}

// report adds a wave to the next message. Its stragglers are held back until they are awaited or another wave has run.
func (o *orchestrator) report(node int, wave []*world.Branch) {
	o.awaitStragglers()
	n := &o.task.Nodes[node]
	declared := nodeMessage(o.task, n, o.nodes[node], wave)
	o.next.Nodes = append(slices.DeleteFunc(o.next.Nodes, func(old *pb.Node) bool { return old == o.nodes[node] }), declared)
	o.nodes[node] = declared
	for _, b := range wave {
		if message := branchMessage(o.task, n, b); b.Straggles {
			o.stragglers = append(o.stragglers, message)
		} else {
			o.next.Branches = append(o.next.Branches, message)
		}
	}
}

func (o *orchestrator) awaitStragglers() {
	o.next.Branches, o.stragglers = append(o.next.Branches, o.stragglers...), nil
}

// settle applies the first remedy and asks again, until there is nothing more that it may do.
func (o *orchestrator) settle(ctx context.Context, node int) (*pb.Decision, error) {
	for {
		decision, err := o.ask(ctx, node)
		if err != nil || final(decision) {
			return decision, err
		}
		var remedy *pb.Remedy
		if len(decision.Remedies) > 0 {
			remedy = decision.Remedies[0]
		}
		switch action := remedy.GetAction(); {
		case len(o.stragglers) > 0 && (action == pb.Action_ACTION_AWAIT || action == pb.Action_ACTION_SUPPLY_EVIDENCE):
			o.awaitStragglers()
		case action != pb.Action_ACTION_RERUN && action != pb.Action_ACTION_ADD_REPLICAS:
			return nil, o.breach(decision, "the evidence is whole, yet the first remedy is "+render.Name(action))
		case !o.repairs:
			return decision, nil
		default:
			if err := o.relaunch(decision, remedy); err != nil {
				return nil, err
			}
		}
	}
}

// relaunch forks from the state that the settled inputs give.
func (o *orchestrator) relaunch(decision *pb.Decision, remedy *pb.Remedy) error {
	node := o.index[remedy.NodeId]
	if remedy.Branches == 0 && len(remedy.Discard) == 0 {
		return o.breach(decision, "the first remedy changes nothing")
	}
	if remedy.Branches > 0 && o.world.Launched(node)+int(remedy.Branches) > maxBranches {
		return o.breach(decision, "the first remedy passes the budget")
	}
	for _, key := range remedy.RestoreKeys {
		if !o.world.Restore(key) {
			return o.breach(decision, "the first remedy names a key that cannot be restored")
		}
		o.next.Baselines = append(o.next.Baselines, &pb.Baseline{Key: key, Sequence: o.world.Tick()})
	}
	o.world.Discard(node, remedy.Discard)
	o.next.Discard = remedy.Discard
	if remedy.Branches > 0 {
		o.reexpansions++
		lanes := o.world.FreeLanes(node, int(remedy.Branches))
		for _, id := range remedy.FreshInputs {
			draft := o.index[id]
			if missing := o.world.MissingLanes(node, draft, lanes, o.values); len(missing) > 0 {
				o.report(draft, o.world.LaunchIn(draft, missing, o.values))
			}
		}
		o.report(node, o.world.LaunchIn(node, lanes, o.values))
	}
	return nil
}

// ask sends the next message. Every COMMIT in the response, asked for or not, is checked against the truth and passed on.
func (o *orchestrator) ask(ctx context.Context, node int) (asked *pb.Decision, err error) {
	message, id := o.next, o.task.Nodes[node].ID
	message.Decide = []string{id}
	o.sent, o.next = append(o.sent, message), &pb.ArbitrateStreamRequest{}
	decisions, err := o.stream.Apply(ctx, message)
	if err != nil {
		return nil, err
	}
	for _, decision := range decisions {
		soundDraft := o.task.Nodes[o.index[decision.NodeId]].Draft && len(decision.Remedies) == 0
		if o.task.Healthy && decision.Verdict != pb.Verdict_VERDICT_COMMIT && !soundDraft {
			return nil, o.breach(decision, "a healthy vote was refused")
		}
		if decision.Verdict == pb.Verdict_VERDICT_COMMIT {
			if o.withinBound && !o.world.Right(decision.Value) {
				return nil, o.breach(decision, "a wrong value was committed")
			}
			o.values[o.index[decision.NodeId]] = decision.Value
		}
		if decision.NodeId == id {
			asked = decision
		}
	}
	if asked == nil {
		return nil, fmt.Errorf("no decision about %s", id)
	}
	return asked, nil
}

func (o *orchestrator) breach(decision *pb.Decision, what string) error {
	return &Breach{What: what + " at " + decision.NodeId, Request: requestOf(o.sent, decision.NodeId)}
}
