package client

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"google.golang.org/protobuf/proto"

	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

// shadow runs the step as a program with no arbiter would: once, in its live branch.
// The other branches change nothing, and are there so that the arbiter has a vote to report on.
func (n *node) shadow(ctx context.Context) error {
	if n.isSettled() {
		return nil
	}
	if err := cmp.Or(n.takeTerms(ctx), n.introduce(ctx)); err != nil {
		return err
	}
	lanes := []int{0}
	if !n.given {
		lanes = n.freeLanes(n.replicas)
	}
	b, err := n.launchLive(ctx, lanes)
	if err != nil {
		return err
	}
	result, err := b.live.result()
	if n.given && err == nil {
		n.restate(result)
	}
	var decision *pb.Decision
	if !n.given || err == nil {
		decision = n.observe(ctx)
	}
	n.cancelBranches()
	n.run.store.keep(ctx, result.writes)

	switch {
	case err == nil:
		n.state, n.winner = settled, result
		endorsers := append(slices.DeleteFunc(n.agreeingWith(result), func(o *outcome) bool { return o == result }), result)
		n.noteWrites(result, endorsers)
		n.keepRest(endorsers)
		if isCommit(decision) {
			n.committed = decision // for its summary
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

// launchLive starts the live branch and, if the budgets allow, the others. It returns when the live one has.
func (n *node) launchLive(ctx context.Context, lanes []int) (*Branch, error) {
	if n.order(len(lanes)) != nil {
		lanes = lanes[:1]
		n.pay(1)
	}
	n.memo = &memo{}
	b, err := n.launch(ctx, lanes, newLive(ctx))
	if err == nil {
		err = n.run.wait(context.WithoutCancel(ctx), b.live.returned)
	}
	return b, err
}

// writeShadowed tries each lane of a draft once. Lane 0 is the program's own, and only its error counts.
func (n *node) writeShadowed(ctx context.Context, lanes []int) error {
	if lanes[0] == 0 {
		b, err := n.launchLive(ctx, lanes)
		if err == nil {
			_, err = b.live.result()
		}
		if err != nil {
			return err
		}
	} else if n.order(len(lanes)) != nil {
		return nil
	} else if _, err := n.launch(ctx, lanes, nil); err != nil {
		return err
	}
	return n.await(ctx)
}

// observe tells the Shadow function what the arbiter says of the vote, as soon as the stragglers cannot change that.
func (n *node) observe(ctx context.Context) *pb.Decision {
	var decision *pb.Decision
	err := n.await(ctx)
	if err == nil {
		decision, err = n.run.exchange(ctx, n)
	}
	if isInterrupted(ctx, err) {
		return nil
	}
	if err == nil && !isCommit(decision) {
		err = cmp.Or(n.oneSample(decision), n.hopeless())
	}
	if err = cmp.Or(err, n.checkSamples()); err != nil {
		err = fmt.Errorf("step %q: %w", n.id, err)
	}
	n.run.tellShadow(decision, err)
	return decision
}

func (r *Run) tellShadow(decision *pb.Decision, err error) {
	r.mu.Unlock()
	defer r.mu.Lock()
	r.client.options.Shadow(proto.CloneOf(decision), err)
}
