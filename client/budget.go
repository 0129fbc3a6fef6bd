package client

import (
	"errors"
	"fmt"
	"slices"

	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

// givenBudget is the default budget of a given step, which runs again if it failed or its input was overturned.
const givenBudget = 12

var errGaveUp = fmt.Errorf("more branches would not help, so %w", ErrBudget)

// budget is how many branches a step may run. The daemon is told, and it is the daemon that escalates.
type budget struct {
	most      int
	isDefault bool  // the daemon's terms set it
	told      int   // the limit that the daemon was last sent
	withdrawn error // why no more branches are worth running
}

// limit returns the branches that remedies may bring the node to.
func (n *node) limit() int {
	r, limit := n.run, n.budget.most
	if n.budget.withdrawn != nil {
		return n.usage.Branches
	}
	if r.options.Budget > 0 {
		limit = min(limit, n.usage.Branches+max(0, r.options.Budget-r.usage.Branches))
	}
	return limit
}

// order pays for branches that no remedy of the daemon has counted: a step's first, or a given step's.
func (n *node) order(branches int) error {
	r := n.run
	switch {
	case n.usage.Branches+branches > n.budget.most:
		return fmt.Errorf("%w: the step has used %d of %d and needs %d more", ErrBudget, n.usage.Branches, n.budget.most, branches)
	case r.options.Budget > 0 && r.usage.Branches+branches > r.options.Budget:
		return fmt.Errorf("%w: the run has used %d of %d and needs %d more", ErrBudget, r.usage.Branches, r.options.Budget, branches)
	}
	n.pay(branches)
	return nil
}

// orderRemedy pays for a remedy's branches, unless the limit has fallen since the daemon was told of it.
func (n *node) orderRemedy(branches int) bool {
	if branches > 0 && n.usage.Branches+branches > n.limit() {
		return false
	}
	n.pay(branches)
	return true
}

// pay counts branches against both budgets.
func (n *node) pay(branches int) {
	n.usage.Branches += branches
	n.run.usage.Branches += branches
	n.owed += branches
	n.run.unreported[n] = true
}

// whySpent words the daemon's BUDGET_EXHAUSTED in the terms of the caller's options.
func (n *node) whySpent() error {
	r := n.run
	switch reason := n.budget.withdrawn; {
	case errors.Is(reason, ErrBudget):
		return reason
	case reason != nil:
		return errors.Join(reason, errGaveUp)
	case n.budget.told == n.budget.most:
		return fmt.Errorf("%w: the step has used %d of %d", ErrBudget, n.usage.Branches, n.budget.most)
	}
	return fmt.Errorf("%w: the run has used %d of %d", ErrBudget, r.usage.Branches, r.options.Budget)
}

// spentAt returns the id of the node whose budget made the daemon escalate, if there is one.
func spentAt(decision *pb.Decision) (id string, spent bool) {
	i := slices.IndexFunc(decision.GetFindings(), func(f *pb.Finding) bool {
		return f.GetCode() == pb.FindingCode_FINDING_CODE_BUDGET_EXHAUSTED
	})
	if i < 0 {
		return "", false
	}
	return decision.GetFindings()[i].GetNodeId(), true
}
