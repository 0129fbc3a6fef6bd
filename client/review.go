package client

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"

	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

// Proposal is one of the things that the branches of a refused step would have done.
type Proposal[T any] struct {
	Value   T
	Effects []ProposedEffect
	Targets []Target
	// Branches is how many branches proposed it.
	Branches int

	outcome *outcome
}

// ProposedEffect is a call that a branch queued.
type ProposedEffect struct {
	Name string
	Args json.RawMessage
}

// Proposals returns copies of what the branches proposed, the commonest first, once [Node.Commit] has
// returned a [*RefusedError] that names this step. Show them to a reviewer, who may [Node.Approve] one.
func (n *Node[T]) Proposals() []Proposal[T] {
	var proposals []Proposal[T]
	for _, alike := range n.node.proposals() {
		typical := mostTypical(alike)
		proposal := Proposal[T]{Targets: slices.Clone(typical.targets), Branches: len(alike), outcome: typical}
		proposal.Value, _ = thaw[T](typical.value) // freeze has tried this
		for _, effect := range typical.effects {
			proposal.Effects = append(proposal.Effects, ProposedEffect{effect.name, bytes.Clone(effect.args)})
		}
		proposals = append(proposals, proposal)
	}
	return proposals
}

// Approve takes a reviewer's word for one of the step's [Node.Proposals], in place of a COMMIT. It applies the
// proposal's writes, runs its effects and returns its value, as [Node.Commit] would. Later steps then take that
// value as given. What is carried out is what the branch proposed: a change to the Proposal's fields has no effect.
func (n *Node[T]) Approve(ctx context.Context, proposal Proposal[T]) (T, error) {
	if err := n.node.approve(ctx, proposal.outcome); err != nil {
		var none T
		return none, err
	}
	return n.Commit(ctx)
}

// proposals groups a held node's outcomes by their ballots.
func (n *node) proposals() (groups [][]*outcome) {
	n.run.mu.Lock()
	defer n.run.mu.Unlock()
	if n.state != held {
		return nil
	}
	for _, voter := range n.voters() {
		i := slices.IndexFunc(groups, func(group []*outcome) bool { return group[0].ballot == voter.ballot })
		if i < 0 {
			i, groups = len(groups), append(groups, nil)
		}
		groups[i] = append(groups[i], voter)
	}
	slices.SortStableFunc(groups, func(a, b []*outcome) int { return cmp.Compare(len(b), len(a)) })
	return groups
}

func (n *node) approve(ctx context.Context, chosen *outcome) error {
	n.run.mu.Lock()
	defer n.run.mu.Unlock()
	if err := n.checkCaller(ctx); err != nil {
		return err
	}
	return n.run.holding(ctx, n.turn, func(context.Context) error { return n.takeProposal(chosen) })
}

// takeProposal puts a given node in the place of a held one, whose branches stay in the evidence for their ledgers.
func (n *node) takeProposal(chosen *outcome) error {
	switch {
	case n.state == approved && n.chosen == chosen:
		return nil
	case n.state != held:
		return fmt.Errorf("arbiter: step %q is not waiting for a review", n.id)
	case !slices.Contains(n.voters(), chosen):
		return fmt.Errorf("arbiter: step %q: the proposal is not one of its current Proposals", n.id)
	}

	// The reviewer has seen the whole value, so it no longer rests on the free text that it came from.
	var deps []*node
	var inputs []*pb.Input
	for i, dep := range n.deps {
		if !dep.draft && (!dep.given || dep.endorsers == nil) {
			deps, inputs = append(deps, dep), append(inputs, chosen.inputs[i])
		}
	}
	n.state, n.standIn, n.chosen = approved, n.statedAs("approved", chosen.product, deps, inputs), chosen
	n.standIn.stated.writes, n.standIn.stated.effects = chosen.writes, chosen.effects
	n.noteWrites(chosen, n.agreeingWith(chosen))
	return nil
}
