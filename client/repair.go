package client

import (
	"context"
	"errors"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/merge-arbiter/arbiterd/internal/sample"
	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

// progress is how the run stood just before a decision was asked for.
type progress struct {
	version     uint64
	stalled     int // decisions in a row with no new evidence
	sharedEnded <-chan struct{}
}

// repair follows the first remedy of a decision, or returns the refusal.
func (n *node) repair(ctx context.Context, decision *pb.Decision, before progress) error {
	if err := n.oneSample(decision); err != nil {
		return n.refusal(decision, err)
	}
	if id, spent := spentAt(decision); spent {
		if ancestor := n.ancestor(id); ancestor != nil && before.stalled <= 1 {
			return ancestor.settle(ctx)
		}
		return n.refusal(decision, n.whySpent())
	}
	verdict := decision.GetVerdict()
	repairable := verdict == pb.Verdict_VERDICT_PROVISIONAL || verdict == pb.Verdict_VERDICT_REEXPAND
	if !repairable || len(decision.GetRemedies()) == 0 || before.stalled > 1 {
		return n.refusal(decision, nil)
	}
	remedy := decision.GetRemedies()[0]
	if remedy.GetNodeId() != n.id {
		if ancestor := n.ancestor(remedy.GetNodeId()); ancestor != nil {
			return ancestor.settle(ctx)
		}
		return n.refusal(decision, nil)
	}

	switch remedy.GetAction() {
	case pb.Action_ACTION_ADD_REPLICAS, pb.Action_ACTION_RERUN:
		return n.rerun(ctx, decision, remedy)
	case pb.Action_ACTION_SUPPLY_EVIDENCE, pb.Action_ACTION_CROSS_CHECK:
		if !hasFinding(decision, pb.FindingCode_FINDING_CODE_LEDGER_UNKNOWN) {
			return n.crossCheck(ctx, decision)
		} else if n.run.sharedRunning > 0 {
			// The unreported writes of another step's branch put this step's reads in doubt.
			return n.run.wait(ctx, before.sharedEnded)
		}
		return nil
	}
	return n.refusal(decision, nil)
}

func (n *node) ancestor(id string) *node {
	seen := map[*node]bool{}
	for queue := slices.Clone(n.deps); len(queue) > 0; queue = queue[1:] {
		if next := queue[0]; next.id == id {
			return next
		} else if !seen[next] {
			seen[next] = true
			queue = append(queue, next.deps...)
		}
	}
	return nil
}

func (n *node) rerun(ctx context.Context, decision *pb.Decision, remedy *pb.Remedy) error {
	r := n.run
	if n.state == folded {
		return n.refusal(decision, errors.New("the step was folded into a summary, and cannot be run again"))
	}
	if keys := remedy.GetRestoreKeys(); len(keys) > 0 {
		if err := r.store.restore(ctx, keys); err != nil {
			return err
		}
		// Side by side, the new branches would be entangled just as the old ones were.
		n.shared.inTurns = true
	}
	if n.given {
		if err := n.order(1); err != nil {
			return n.refusal(decision, err)
		}
		return nil
	}
	if reason := n.hopeless(); reason != nil {
		n.budget.withdrawn = reason
	}
	if !n.orderRemedy(int(remedy.GetBranches())) {
		return nil // the daemon will escalate when it hears of the lower limit
	}

	for _, b := range n.branches {
		if slices.Contains(remedy.GetDiscard(), b.id) {
			n.discard(b)
			if kinds := decision.GetContamination(); len(kinds) > 0 && b.report.GetTokens() > 0 {
				n.account.losses = append(n.account.losses, &pb.Loss{Kind: kinds[0], Tokens: b.report.GetTokens()})
			}
		}
	}
	// Where no branch named its state, the daemon's is a digest of the client's own.
	if _, isNamed := r.parents[remedy.GetFromState()]; isNamed {
		n.fromState = remedy.GetFromState()
	}
	// New branches must see the world of those that stay. If none stays, they may see a fresh one.
	if len(n.seated()) == 0 {
		n.memo, n.copies = &memo{}, sample.NewCopies(n.id)
	}
	return nil
}

// discard takes the seat of a branch that has ended.
func (n *node) discard(b *Branch) {
	b.report = proto.CloneOf(b.report) // an exchange may be sending it
	b.report.Status = pb.BranchStatus_BRANCH_STATUS_DISCARDED
	n.run.revisedAt = n.run.tick()
	n.run.evidence.discard(b)
}

// hopeless returns why more branches of the same function would fare no better, if the seated ones show that.
func (n *node) hopeless() error {
	seated := n.seated()
	switch {
	case len(seated) > 0 && !slices.ContainsFunc(seated, func(b *Branch) bool { return !isMisuse(b.spoiled) }):
		return seated[0].spoiled
	case !n.draft && differInProse(n.voters()):
		return ErrProse
	}
	return nil
}

func (n *node) crossCheck(ctx context.Context, decision *pb.Decision) error {
	if n.checker == nil || n.checker.isSettled() {
		var advice error
		if hasFinding(decision, pb.FindingCode_FINDING_CODE_PROVENANCE_UNKNOWN) {
			advice = ErrNoSampleID
		}
		return n.refusal(decision, advice)
	}
	err := n.checker.settle(ctx)
	if _, refused := errors.AsType[*RefusedError](err); refused {
		return n.refusal(decision, err)
	}
	return err
}
