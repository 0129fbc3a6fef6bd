package client

import (
	"context"
	"errors"
	"fmt"
	"slices"

	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

// check is the vote that lets one text of a draft leave the graph.
type check struct {
	step     func(name string, text *outcome) *node // declares the vote on a text
	number   int                                    // of the text that is being written or checked
	text     *outcome
	vote     *node
	rejected []string // ballots
}

// newCheck takes the check out of a draft's declaration.
func newCheck[T any](run *Run, draft Step[T]) *check {
	rules := draft.Rules
	rules.Match = MatchExact
	return &check{step: func(id string, text *outcome) *node {
		vote := declareAs(run, id, Step[bool]{
			Name: draft.Name, After: draft.After, Replicas: draft.Replicas, Timeout: draft.Timeout, Rules: rules,
			FaultDomains: draft.FaultDomains,
			Do: func(ctx context.Context, b *Branch) (bool, error) {
				return draft.Check(ctx, b, valueIn[T](b, text))
			},
		})
		vote.isCheck = true
		return vote
	}}
}

// writeAndCheck writes texts until a vote accepts one. A given node that holds that text then stands in for the draft.
// The texts are no evidence: the vote vouches for the one that it accepts, however it came about.
func (n *node) writeAndCheck(ctx context.Context) error {
	if err := n.open(ctx); err != nil {
		return err
	}
	r, c := n.run, n.check
	for {
		if c.vote == nil {
			// Each text has a lane of its own, so a faulty draft above spoils only one.
			if err := n.write(ctx, []int{c.number}); err != nil {
				return err
			}
			n.startCheck()
			continue
		}
		// In shadow mode the first text is the program's, whatever the checks say.
		if err := c.vote.settle(ctx); err != nil && !r.client.shadowed() {
			return err
		}
		if n.endCheck() {
			return n.standIn.settle(ctx)
		}
	}
}

// startCheck declares the vote on the text that was just written, unless the writing failed or gave a rejected text.
func (n *node) startCheck() {
	c := n.check
	c.text = n.lanes[c.number]
	if c.text == nil {
		return
	}
	// Checking one text again and again would let it pass by chance.
	if slices.Contains(c.rejected, c.text.ballot) {
		c.number++
		return
	}
	c.vote = c.step(fmt.Sprintf("%s/check%d", n.id, c.number), c.text)
	c.vote.deps = append(c.vote.deps, n.statedAs(fmt.Sprintf("text%d", c.number), c.text.product, nil, nil))
}

// endCheck takes the result of a vote, and reports whether the text was accepted.
func (n *node) endCheck() bool {
	r, c := n.run, n.check
	switch verdict := c.vote.winner; {
	case verdict == nil: // the check failed in shadow mode
		n.state, n.standIn = approved, n.statedAs("accepted", c.text.product, nil, nil)
	case verdict.answer == "true" || r.client.shadowed():
		inputs := []*pb.Input{{NodeId: c.vote.id, Value: verdict.ballot}}
		n.state, n.standIn = approved, n.statedAs("accepted", c.text.product, []*node{c.vote}, inputs)
	default:
		c.vote, c.number, c.rejected = nil, c.number+1, append(c.rejected, c.text.ballot)
		n.lastFailure = ErrRejected
	}
	return n.state == approved
}

// statedAs adds a given node that holds a value of the node, which a vote or a reviewer
// takes on. It cannot run again.
func (n *node) statedAs(suffix string, made product, deps []*node, inputs []*pb.Input) *node {
	id := n.id + "/" + suffix
	given := n.run.newNode(id, plan{
		spec: &pb.Node{Id: id, ValueMatch: MatchExact}, deps: deps, given: true, timeout: n.timeout,
		do: func(context.Context, *Branch) (product, error) {
			return product{}, errors.Join(ErrOverturned, errors.New("the value that was accepted rests on it"))
		},
	})
	given.stated = &outcome{product: made, ballot: givenBallot(made.value, nil), inputs: inputs}
	given.state, given.budget, given.standsFor = voting, budget{most: givenBudget}, n.id
	if n.run.client.shadowed() {
		given.state, given.winner = settled, given.stated
	}
	n.run.evidence.addNode(given)
	return given
}
