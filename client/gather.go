package client

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

// gather runs the branches that are owed, and returns when each has ended or was cancelled.
func (n *node) gather(ctx context.Context) error {
	if n.owed == 0 {
		return nil
	}
	if err := n.settleDependencies(ctx); err != nil {
		return err
	}
	switch {
	case n.given:
		return n.gatherGiven(ctx)
	case n.isShared() && n.shared.inTurns:
		return n.run.holding(ctx, n.run.solo, func(ctx context.Context) error { return n.runBatches(ctx, 1) })
	case n.isShared():
		return n.runBatches(ctx, n.owed)
	}
	if _, err := n.launch(ctx, n.freeLanes(n.owed), nil); err != nil {
		return err
	}
	return n.await(ctx)
}

func (n *node) gatherGiven(ctx context.Context) error {
	b, err := n.launch(ctx, []int{0}, nil)
	if err != nil {
		return err
	}
	err = n.await(ctx)
	n.cancelBranches()
	if b.outcome != nil {
		n.restate(b.outcome)
		return err
	}
	n.memo = &memo{}
	if n.stated == nil {
		n.state = declared
	}
	return cmp.Or(err, fmt.Errorf("arbiter: %w", n.lastFailure))
}

// restate makes a result the value of a given node.
func (n *node) restate(result *outcome) {
	n.replaced = n.replaced || n.stated != nil && n.stated.ballot != result.ballot
	n.stated, n.memo = result, &memo{}
	if n.endorsers != nil || result.branch.restsOnText() {
		n.endorsers = []*outcome{result}
	}
	n.run.evidence.addNode(n)
}

// runBatches runs the branches of a shared step. It never cuts one short, since a cancelled write may land at any later time.
func (n *node) runBatches(ctx context.Context, size int) error {
	for {
		// Each batch must find the store as the first did. The winner's writes come back on COMMIT.
		if err := n.restoreTouched(ctx); err != nil || n.owed == 0 {
			return err
		}
		if _, err := n.launch(ctx, n.freeLanes(size), nil); err != nil {
			return err
		}
		if err := n.await(ctx); err != nil {
			return err
		}
	}
}

// await waits for the running branches. Unless the node hears all, it reports each
// as it ends, and cancels the rest as soon as they can change nothing.
func (n *node) await(ctx context.Context) error {
	for {
		if err := n.run.wait(ctx, n.wake); err != nil || n.running == 0 {
			return err
		}
		if n.hearsAll || n.given || n.draft || n.isShared() {
			continue
		}
		if _, err := n.run.exchange(ctx, nil); err != nil {
			return err
		}
		if isDecisive(n.decision) && !n.hearsAll {
			inDoubt := isCommit(n.decision) && !n.run.client.shadowed() && n.doubtReads()
			if n.cancelBranches(); inDoubt && n.order(1) == nil {
				return n.gather(ctx)
			}
			return nil
		}
	}
}

// doubtReads reports whether a straggler got another reply to a call than a voter did. The voters may then have
// read too early. Only a further voter can show the daemon that, so from then on the node hears all.
func (n *node) doubtReads() bool {
	voter := n.voters()[0].branch
	for _, b := range n.branches {
		for _, call := range b.calls {
			if b.report == nil && slices.ContainsFunc(voter.calls, call.asksAs) && !slices.ContainsFunc(voter.calls, call.equals) {
				n.hearsAll = true
			}
		}
	}
	return n.hearsAll
}

func isDecisive(decision *pb.Decision) bool {
	if isCommit(decision) || decision.GetVerdict() == pb.Verdict_VERDICT_ESCALATE {
		return true
	}
	return decision.GetVerdict() == pb.Verdict_VERDICT_REEXPAND && decision.GetCount() == nil &&
		hasFinding(decision, pb.FindingCode_FINDING_CODE_HISTORY_DIVERGED, pb.FindingCode_FINDING_CODE_PARENTS_DIVERGED)
}

// launch starts a branch in each of the lanes, and returns the first. In shadow mode that is the live one.
func (n *node) launch(ctx context.Context, lanes []int, live *live) (*Branch, error) {
	inputs, err := n.inputsFor(ctx, lanes)
	if err != nil {
		return nil, err
	}
	r, step, count := n.run, cmp.Or(n.source, n), len(lanes)
	for i, lane := range lanes {
		b := n.addBranch(n.indexFor(lane, step.started))
		b.lane, b.inputs, b.live, b.isLive, b.began = lane, inputs[i], live, live != nil && i == 0, time.Now()
		if n.source != nil {
			b.replayed = step.votedCalls()
		}
		b.start(ctx)
		step.started = b.index + 1
	}
	n.owed -= count
	n.running += count
	n.decision = nil
	if n.isShared() {
		r.sharedRunning += count
	}
	if !n.given {
		r.evidence.addNode(n)
	}
	return n.branches[len(n.branches)-count], nil
}

func (n *node) addBranch(index int) *Branch {
	b := &Branch{node: n, id: fmt.Sprintf("%s/%d", n.id, len(n.branches)), index: index, fromState: n.fromState, memo: n.memo, writes: map[string]content{}, release: func() {}}
	n.branches = append(n.branches, b)
	return b
}

// cancelBranches ends the running branches, and reports them as failed with what they had done.
func (n *node) cancelBranches() {
	for _, b := range n.branches {
		// Where its fellows called a model, it was waiting for one too, and that call is paid for.
		if b.report == nil && len(b.samples) == 0 && n.usage.ModelCalls > 0 {
			b.isCharged = true
			n.account.modelCalls++
		}
		b.end(nil)
	}
}
