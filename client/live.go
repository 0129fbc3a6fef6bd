package client

import (
	"cmp"
	"context"
	"sync"
)

// live is what sets a step's first branch apart in shadow mode. That branch is the program itself: its effects and
// writes happen at once, it gets and returns values uncopied, and what costs it its vote does not stop it.
type live struct {
	ctx      context.Context // the caller's, for effects
	returned chan struct{}   // closed once outcome and err are set
	outcome  *outcome
	err      error

	mu      sync.Mutex
	acted   bool              // an effect has begun
	failure error             // of an effect
	replies map[string][]byte // what each tool call first gave it, before any effect
}

func newLive(ctx context.Context) *live {
	return &live{ctx: ctx, returned: make(chan struct{}), replies: map[string][]byte{}}
}

func (l *live) result() (*outcome, error) { return l.outcome, cmp.Or(l.stopped(), l.err) }

// stopped returns the error of an effect. Queue cannot hand it to the step's function, which would have stopped there.
func (l *live) stopped() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.failure
}

func (l *live) perform(n *node, place int, effect queuedEffect) {
	if l.stopped() != nil {
		return
	}
	l.mu.Lock()
	l.acted = true
	l.mu.Unlock()
	n.runEffect(l.ctx, place, effect, func(failure error) {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.failure = cmp.Or(l.failure, failure)
	})
}

// mayShare reports whether a memoized reply is as good as a call of its own.
func (l *live) mayShare(question string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return !l.acted && l.replies[question] == nil
}

func (l *live) saw(question string, reply []byte) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.acted && l.replies[question] == nil {
		l.replies[question] = reply
	}
}

// beforeEffects hides the live branch's effects from a slower branch, which a gated step would not have seen.
func (l *live) beforeEffects(question string, reply []byte) []byte {
	l.mu.Lock()
	defer l.mu.Unlock()
	if earlier := l.replies[question]; l.acted && earlier != nil {
		return earlier
	}
	return reply
}

// liveView is the run's store itself. It keeps what each write replaced, which is what the other branches read.
type liveView struct {
	*Branch
	store *runStore
}

func (v liveView) get(ctx context.Context, key string) (content, error) {
	return fetch(ctx, v.store, func() (content, error) { return v.store.get(ctx, key) })
}

func (v liveView) list(ctx context.Context, prefix string) ([]string, error) {
	return fetch(ctx, v.store, func() ([]string, error) { return v.store.backend.List(ctx, prefix) })
}

func (v liveView) set(ctx context.Context, key string, to content) error {
	return v.store.locked(ctx, func() error {
		if err := cmp.Or(v.live.stopped(), v.record(func() { v.writes[key] = to })); err != nil {
			return err
		}
		if before, err := v.store.getCommitted(ctx, key); err == nil {
			v.store.committed[key] = before
		}
		return v.store.set(ctx, key, to)
	})
}
