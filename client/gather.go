package client

import (
	"cmp"
	"context"
	"fmt"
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
	case n.isShared():
		return n.gatherShared(ctx)
	}
	n.launch(ctx, n.owed, nil)
	return n.await(ctx, !n.hearsAll)
}

func (n *node) gatherGiven(ctx context.Context) error {
	b := n.launch(ctx, 1, nil)[0]
	err := n.await(ctx, false)
	n.cancelBranches()
	if b.outcome != nil {
		n.restate(b.outcome)
		return err
	}

	n.run.mu.Lock()
	defer n.run.mu.Unlock()
	n.memo = &memo{}
	if n.stated == nil {
		n.state = declared
	}
	return cmp.Or(err, fmt.Errorf("arbiter: %w", n.lastFailure))
}

// restate makes a result the value of a given node.
func (n *node) restate(result *outcome) {
	n.run.mu.Lock()
	defer n.run.mu.Unlock()
	n.replaced = n.replaced || n.stated != nil && n.stated.ballot != result.ballot
	n.stated, n.memo = result, &memo{}
	n.run.evidence.addNode(n)
}

// gatherShared never cuts a branch short, since a cancelled write may land at any later time.
func (n *node) gatherShared(ctx context.Context) error {
	r := n.run
	batch := n.owed
	if n.shared.inTurns {
		if err := r.solo.acquire(ctx); err != nil {
			return err
		}
		defer r.solo.release()
		batch = 1
	}
	for {
		// Each batch must find the store as the first did. The winner's writes come back on COMMIT.
		if err := n.restoreTouched(ctx); err != nil || n.owed == 0 {
			return err
		}
		n.launch(ctx, batch, nil)
		if err := n.await(ctx, false); err != nil {
			return err
		}
	}
}

// await waits for the running branches. With streaming, it reports each as it
// ends, and cancels the rest as soon as they can change nothing.
func (n *node) await(ctx context.Context, streaming bool) error {
	for {
		select {
		case <-n.wake:
		case <-ctx.Done():
		}
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if running, _ := n.status(); running == 0 {
			return nil
		}
		if !streaming {
			continue
		}
		if _, err := n.run.exchange(ctx, nil); err != nil {
			return err
		}
		if _, decision := n.status(); isDecisive(decision) {
			n.cancelBranches()
			return nil
		}
	}
}

func (n *node) status() (running int, decision *pb.Decision) {
	n.run.mu.Lock()
	defer n.run.mu.Unlock()
	return n.running, n.decision
}

func isDecisive(decision *pb.Decision) bool {
	if isCommit(decision) || decision.GetVerdict() == pb.Verdict_VERDICT_ESCALATE {
		return true
	}
	return decision.GetVerdict() == pb.Verdict_VERDICT_REEXPAND && decision.GetCount() == nil &&
		hasFinding(decision, pb.FindingCode_FINDING_CODE_HISTORY_DIVERGED, pb.FindingCode_FINDING_CODE_PARENTS_DIVERGED)
}

// launch starts branches on the dependencies' committed values. In shadow mode the first is the live one.
func (n *node) launch(ctx context.Context, count int, live *live) (started []*Branch) {
	r := n.run
	r.mu.Lock()
	defer r.mu.Unlock()
	inputs := make([]*outcome, len(n.deps))
	for i, dep := range n.deps {
		inputs[i] = dep.winner
	}
	for i := range count {
		index := len(n.branches)
		b := &Branch{
			node: n, id: fmt.Sprintf("%s/%d", n.id, index), index: index, inputs: inputs, memo: n.memo,
			live: live, isLive: live != nil && i == 0, began: time.Now(), writes: map[string]content{},
		}
		b.start(ctx)
		n.branches, started = append(n.branches, b), append(started, b)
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
	return started
}

// cancelBranches ends the running branches, and reports them as failed with what they had done.
func (n *node) cancelBranches() {
	n.run.mu.Lock()
	defer n.run.mu.Unlock()
	for _, b := range n.branches {
		b.end(nil)
	}
}
