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

// liveStore is the run's store itself. It keeps what each write replaced, which is what the other branches read.
type liveStore struct {
	*Branch
	store *runStore
}

func (s liveStore) Get(ctx context.Context, key string) (value []byte, found bool, err error) {
	err = s.store.locked(ctx, func() error {
		value, found, err = s.store.backend.Get(ctx, key)
		return err
	})
	return value, found, err
}

func (s liveStore) List(ctx context.Context, prefix string) (keys []string, err error) {
	err = s.store.locked(ctx, func() error {
		keys, err = s.store.backend.List(ctx, prefix)
		return err
	})
	return keys, err
}

func (s liveStore) Put(ctx context.Context, key string, value []byte) error {
	return s.set(ctx, key, content{value, true})
}

func (s liveStore) Delete(ctx context.Context, key string) error { return s.set(ctx, key, content{}) }

func (s liveStore) set(ctx context.Context, key string, to content) error {
	return s.store.locked(ctx, func() error {
		if err := cmp.Or(s.live.stopped(), s.record(func() { s.writes[key] = to })); err != nil {
			return err
		}
		if before, err := s.store.getCommitted(ctx, key); err == nil {
			s.store.committed[key] = before
		}
		return s.store.set(ctx, key, to)
	})
}
