package gateway

import (
	"sync"

	"github.com/merge-arbiter/arbiterd/internal/memory"
)

// callBytes is what a call to a model holds besides its bodies: buffers, headers and stacks.
const callBytes = 24 << 10

// account is a turn's part of the memory budget. Its samples draw on it side by side.
type account struct {
	budget   *memory.Budget
	shares   *shares
	workflow Workflow
	isShadow bool

	mu    sync.Mutex
	lease *memory.Lease
	held  int
}

func (t *turn) newAccount() *account {
	budget := t.daemon.Budget
	return &account{budget: budget, shares: &t.memoryShares, workflow: t.workflow, isShadow: t.isShadow(), lease: budget.Lease()}
}

// Grow implements memory.Account.
func (a *account) Grow(bytes int) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	// Shadow mode can do without, so it leaves most of the budget to those who cannot.
	if a.isShadow && a.budget.Reserved()+int64(bytes) > a.budget.Size()/3 {
		return memory.ErrBusy
	}
	if err := a.lease.Grow(bytes); err != nil {
		return err
	}
	// What workflows share is the part of the budget that is open to new work.
	if a.workflow.Peers > 0 && !a.shares.take(a.workflow, a.held, bytes, int(a.budget.Size()/4*3)) {
		a.lease.Shrink(bytes)
		return memory.ErrBusy
	}
	a.held += bytes
	return nil
}

// Shrink implements memory.Account.
func (a *account) Shrink(bytes int) {
	a.mu.Lock()
	defer a.mu.Unlock()
	bytes = min(bytes, a.held)
	a.lease.Shrink(bytes)
	if a.held -= bytes; a.workflow.Peers > 0 {
		a.shares.giveBack(a.workflow, bytes)
	}
}

// promote lets a turn that has begun use the memory that is kept from new ones.
func (a *account) promote() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.lease.Promote()
}

// release gives all back. No sample may be drawing on the account.
func (a *account) release() {
	if a != nil {
		a.Shrink(a.held)
	}
}
