package client

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"google.golang.org/protobuf/proto"

	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

// shadow does what an orchestrator with no arbiter would, and reports what the arbiter says of it.
func (n *node) shadow(ctx context.Context) error {
	r := n.run
	if n.winner == nil {
		if err := n.gather(ctx); err != nil {
			n.started = n.owed > 0
			return err
		}
		decision, err := r.exchange(ctx, n)
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if errors.Is(err, ErrClosed) {
			return err
		}
		if err != nil {
			err = fmt.Errorf("step %q: %w", n.id, err)
		}
		r.client.options.Shadow(proto.CloneOf(decision), err)
		if !n.adoptCommonest(decision) {
			n.started = false
			return n.refusal(decision, errNoAnswer)
		}
	}
	if err := n.act(ctx); err != nil {
		return err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	n.passed = true
	return nil
}

func (n *node) adoptCommonest(decision *pb.Decision) bool {
	n.run.mu.Lock()
	defer n.run.mu.Unlock()
	var outcomes []*outcome
	for _, b := range n.branches {
		if b.outcome != nil {
			outcomes = append(outcomes, b.outcome)
		}
	}
	leader, found := commonest(outcomes, func(o *outcome) string { return normalize(o.ballot, n.spec.GetValueMatch()) })
	if !found {
		return false
	}
	n.winner = mostTypical(slices.DeleteFunc(outcomes, func(o *outcome) bool { return !n.same(o.ballot, leader.ballot) }))
	n.inputs = n.winner.inputs
	if isCommit(decision) {
		n.committed = decision // lets the node be folded
	}
	return true
}
