package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
)

// commit settles the node for a caller, and returns its value.
func (n *node) commit(ctx context.Context) ([]byte, error) {
	r := n.run
	if ctx.Value(insideBranch{}) != nil {
		return nil, fmt.Errorf("arbiter: step %q: Commit inside a branch would act before that branch's vote; use After and In", n.id)
	}
	if r.life.Err() != nil {
		return nil, ErrClosed
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(r.life, func() { cancel(ErrClosed) })()

	if err := n.turn.acquire(ctx); err != nil {
		return nil, err
	}
	defer n.turn.release()
	if err := n.drive(ctx); err != nil {
		return nil, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	n.final = true
	return n.winner.value, nil
}

// settle drives the node for the sake of another. Turns are taken downstream first, so they cannot deadlock.
func (n *node) settle(ctx context.Context) error {
	if err := n.turn.acquire(ctx); err != nil {
		return err
	}
	defer n.turn.release()
	return n.drive(ctx)
}

// settleDependencies settles, side by side, those that are not known to be settled.
func (n *node) settleDependencies(ctx context.Context) error {
	var group sync.WaitGroup
	failures := make([]error, len(n.deps))
	for i, dep := range n.deps {
		if !dep.isSettled() {
			group.Go(func() {
				contain(func() error { return dep.settle(ctx) }, func(err error) { failures[i] = err })
			})
		}
	}
	group.Wait()
	return cmp.Or(failures...)
}

func (n *node) isSettled() bool {
	n.run.mu.Lock()
	defer n.run.mu.Unlock()
	if n.run.client.shadowed() {
		return n.passed
	}
	return n.stands()
}

// drive takes the node to COMMIT, or as far as it will go. It acts only on a decision that was made
// with none of the node's seats pending, so no straggler can overturn what it carries out.
func (n *node) drive(ctx context.Context) error {
	r := n.run
	r.mu.Lock()
	failure := n.failure
	r.mu.Unlock()
	if failure != nil {
		return failure
	}
	defer n.cancelBranches()
	if err := n.start(ctx); err != nil {
		return err
	}
	if r.client.shadowed() {
		return n.shadow(ctx)
	}
	var progress progress
	for {
		if err := n.gather(ctx); err != nil {
			return err
		}
		progress.mark(r)
		decision, err := r.exchange(ctx, n)
		if err != nil {
			return err
		}
		if isCommit(decision) {
			return n.accept(ctx, decision)
		}
		if err := n.repair(ctx, decision, progress); err != nil {
			return err
		}
	}
}

// start orders the first branches, unless that was done before.
func (n *node) start(ctx context.Context) error {
	if n.started {
		return nil
	}
	r := n.run
	if err := n.settleDependencies(ctx); err != nil {
		return err
	}
	if !n.given {
		r.mu.Lock()
		if n.shared && n.first == 0 {
			n.first = r.tick()
		}
		r.evidence.addNode(n)
		r.mu.Unlock()
	}
	if !r.client.shadowed() {
		// Learn that no daemon is there before calls are spent.
		if _, err := r.exchange(ctx, nil); err != nil {
			return err
		}
	}
	if err := n.order(n.replicas); err != nil {
		return n.refusal(nil, err)
	}
	n.started = true
	return nil
}

// order pays for branches out of both budgets, or for none.
func (n *node) order(branches int) error {
	r := n.run
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case n.folded:
		return errors.New("the step was folded into a summary, and cannot be run again")
	case n.calls+branches > min(n.budget, maxCount):
		return fmt.Errorf("%w: the step has used %d of %d and needs %d more", ErrBudget, n.calls, min(n.budget, maxCount), branches)
	case r.options.Budget > 0 && r.calls+branches > r.options.Budget:
		return fmt.Errorf("%w: the run has used %d of %d and needs %d more", ErrBudget, r.calls, r.options.Budget, branches)
	}
	n.calls += branches
	r.calls += branches
	n.owed += branches
	return nil
}
