package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
)

// commit settles the node for a caller, and returns its winner.
func (n *node) commit(ctx context.Context) (*outcome, error) {
	r := n.run
	r.mu.Lock()
	defer r.mu.Unlock()
	if err := n.checkCaller(ctx); err != nil {
		return nil, err
	}
	r.caller = context.WithoutCancel(ctx)
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(r.life, func() { cancel(ErrClosed) })()
	if err := n.settle(ctx); err != nil {
		return nil, err
	}
	if n.isUnchecked && !r.client.shadowed() {
		return nil, fmt.Errorf("arbiter: step %q was made from one unchecked text: %w", n.id, ErrUnvotedText)
	}
	current := n.current()
	current.claim = max(current.claim, binding)
	return current.winner, nil
}

func (n *node) checkCaller(ctx context.Context) error {
	if ctx.Value(insideBranch{}) != nil {
		return fmt.Errorf("arbiter: step %q: Commit inside a branch would act before that branch's vote; use After and In", n.id)
	}
	if n.run.life.Err() != nil {
		return ErrClosed
	}
	if n.draft && n.check == nil && n.state != failed {
		return fmt.Errorf("arbiter: step %q: %w", n.id, ErrNoCheck)
	}
	return nil
}

// settle drives the node in its turn. Turns are taken downstream first, so they cannot deadlock.
func (n *node) settle(ctx context.Context) error { return n.run.holding(ctx, n.turn, n.drive) }

// settleDependencies settles those that are not known to be settled. A draft is only opened, and written when it is read.
func (n *node) settleDependencies(ctx context.Context) error {
	return n.eachDependency(ctx, func(dep *node) bool { return !dep.isSettled() }, func(_ int, dep *node) error {
		if dep.draft && dep.check == nil {
			return dep.open(ctx)
		}
		return dep.drive(ctx)
	})
}

// eachDependency visits the chosen dependencies side by side, each in its turn.
func (n *node) eachDependency(ctx context.Context, chosen func(*node) bool, visit func(int, *node) error) error {
	var group sync.WaitGroup
	r, failures := n.run, make([]error, len(n.deps))
	for i, dep := range n.deps {
		if !chosen(dep) {
			continue
		}
		group.Go(func() {
			r.mu.Lock()
			defer r.mu.Unlock()
			contain(func() error {
				return r.holding(ctx, dep.turn, func(context.Context) error { return visit(i, dep) })
			}, func(err error) { failures[i] = err })
		})
	}
	return r.unlocked(func() error {
		group.Wait()
		return cmp.Or(failures...)
	})
}

// drive takes the node to COMMIT, or as far as it will go. The caller holds the node's turn.
func (n *node) drive(ctx context.Context) (err error) {
	defer func() { n.endTurn(err) }()
	switch {
	case n.state == failed:
		return n.failure
	case n.state == approved:
		return n.standIn.settle(ctx)
	case n.check != nil:
		return n.writeAndCheck(ctx)
	case n.run.client.shadowed():
		return n.shadow(ctx)
	case n.state == declared:
		if err := n.start(ctx); err != nil {
			return err
		}
	}
	n.advance(held, voting)
	err = n.vote(ctx)
	if refused, ok := errors.AsType[*RefusedError](err); ok && refused.Node == n.id && !n.given && !n.draft {
		n.advance(voting, held)
	}
	return err
}

// vote follows the remedies. It acts only on a decision that was made with none of
// the node's seats pending, so no straggler can overturn what it carries out.
func (n *node) vote(ctx context.Context) error {
	r := n.run
	var before progress
	for {
		if err := n.gather(ctx); err != nil {
			return err
		}
		if err := n.checkSamples(); err != nil {
			return n.refusal(nil, err)
		}
		if before.stalled++; before.version != r.evidence.version {
			before.stalled = 0
		}
		before.version, before.sharedEnded = r.evidence.version, r.sharedEnded
		decision, err := r.exchange(ctx, n)
		if err != nil {
			return err
		}
		switch n.noteDivergence(decision); {
		case isCommit(decision):
			return n.accept(ctx, decision)
		case n.draft && isSound(decision):
			n.advance(voting, settled)
			return nil
		}
		n.withholds(decision) // it remembers who was ahead before the repair
		if err := n.repair(ctx, decision, before); err != nil {
			return err
		}
	}
}

// start orders the first branches.
func (n *node) start(ctx context.Context) error {
	if err := n.takeTerms(ctx); err != nil {
		return err
	}
	if err := n.introduce(ctx); err != nil {
		return err
	}
	// Learn that no daemon is there before calls are spent.
	if _, err := n.run.exchange(ctx, nil); err != nil {
		return err
	}
	if err := n.order(n.replicas); err != nil {
		if n.given {
			return n.refusal(nil, err)
		}
		n.budget.withdrawn = err
	}
	n.advance(declared, voting)
	return nil
}

// introduce settles the node's dependencies, and adds the node to the evidence.
func (n *node) introduce(ctx context.Context) error {
	if err := n.settleDependencies(ctx); err != nil {
		return err
	}
	r := n.run
	for i, dep := range n.deps {
		n.deps[i] = dep.current()
		if rest := restOf(n.deps[i]); rest != nil && !n.given && !slices.Contains(n.deps, rest) {
			n.deps = append(n.deps, rest)
		}
	}
	if err := n.eachDependency(ctx, func(dep *node) bool { return dep.source != nil && dep.state == declared },
		func(_ int, rest *node) error { return rest.open(ctx) }); err != nil {
		return err
	}
	if n.isShared() && n.shared.first == 0 {
		n.shared.first = r.tick()
	}
	if !n.given {
		r.evidence.addNode(n)
	}
	n.isUnchecked = n.given && slices.ContainsFunc(n.deps, func(dep *node) bool { return dep.hasLanes() || dep.isUnchecked })
	return nil
}
