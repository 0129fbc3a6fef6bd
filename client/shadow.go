package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"time"

	"google.golang.org/protobuf/proto"

	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

// termsWait is the longest that shadow mode holds up the program to learn how many branches a step needs.
const termsWait = time.Second

// shadow runs the step as a program with no arbiter would: once, in its live branch.
// The other branches change nothing, and are there so that the arbiter has a vote to report on.
func (n *node) shadow(ctx context.Context) error {
	if n.isSettled() {
		return nil
	}
	brief, cancel := context.WithTimeout(ctx, termsWait)
	defer cancel()
	if n.takeTerms(brief) != nil {
		n.guessTerms()
	}
	if err := n.introduce(ctx); err != nil {
		return err
	}
	b := n.launchLive(ctx)
	<-b.live.returned
	result, err := b.live.result()
	if n.given && err == nil {
		n.restate(result)
	}
	var decision *pb.Decision
	if !n.given || err == nil {
		decision = n.tellShadow(ctx)
	}
	n.cancelBranches()
	n.run.store.keep(ctx, maps.Keys(result.writes))

	n.run.mu.Lock()
	defer n.run.mu.Unlock()
	switch {
	case err == nil:
		n.state, n.winner, n.inputs = settled, result, result.inputs
		if isCommit(decision) {
			n.committed = decision // lets the node be folded
		}
	case b.live.acted:
		n.state, n.failure = failed, err // running it again would repeat its effects
	case !n.given:
		for _, b := range n.seated() {
			n.discard(b)
		}
	}
	return err
}

// guessTerms lets a step run in shadow mode though the daemon has not answered.
func (n *node) guessTerms() {
	n.run.mu.Lock()
	defer n.run.mu.Unlock()
	n.replicas = cmp.Or(n.replicas, defaultReplicas)
	n.budget.most = cmp.Or(n.budget.most, maxCount)
}

// launchLive starts the live branch and, if the budgets allow, the others.
func (n *node) launchLive(ctx context.Context) *Branch {
	affordable := n.order(n.replicas) == nil
	n.run.mu.Lock()
	if !affordable {
		n.pay(1)
	}
	n.memo = &memo{}
	n.run.mu.Unlock()
	return n.launch(ctx, n.owed, newLive(ctx))[0]
}

// tellShadow tells the Shadow function what the arbiter says of the vote, as soon as the stragglers cannot change that.
func (n *node) tellShadow(ctx context.Context) *pb.Decision {
	var decision *pb.Decision
	err := n.await(ctx, !n.hearsAll)
	if err == nil {
		decision, err = n.run.exchange(ctx, n)
	}
	if ctx.Err() != nil || errors.Is(err, ErrClosed) {
		return nil
	}
	if err == nil && !isCommit(decision) {
		err = n.hopeless()
	}
	if err != nil {
		err = fmt.Errorf("step %q: %w", n.id, err)
	}
	n.run.client.options.Shadow(proto.CloneOf(decision), err)
	return decision
}
