package client

import (
	"cmp"
	"context"
	"crypto/rand"
	"sync"
	"sync/atomic"

	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

// RunOptions configure a [Run].
type RunOptions struct {
	// ID names the run in the daemon's logs and traces, and in each [IdempotencyKey]. The default is a random one.
	ID string
	// Workflow overrides [Options.Workflow].
	Workflow string
	// Budget is the most calls of step functions in the whole run, repairs
	// included. With zero, only each step's own budget holds.
	Budget int
	// Store is what [Branch.Store] leads to. The default is an empty [MemoryStore].
	Store Store
	// OnOverturn is told when a step whose value was returned or acted on loses
	// its COMMIT. It may be called concurrently, and must not wait for a step.
	OnOverturn func(*pb.Decision)
}

// Run is one execution of a task graph. It is safe for concurrent use, and must be closed.
type Run struct {
	client  *Client
	options RunOptions
	id      string
	life    context.Context
	end     context.CancelCauseFunc
	clock   atomic.Uint64
	store   *runStore
	solo    lock // held by the step whose branches are taking turns at the store

	link   lock // held for an exchange with the daemon
	stream *stream

	// mu guards what follows, and all that changes in the run's nodes and branches. A goroutine that drives a node
	// holds it throughout, and lets go only to wait or to run the user's code. So all methods of node expect it held.
	mu            sync.Mutex
	knownTerms    map[string]*pb.Terms // by the plan's encoding
	evidence      evidence
	turns         map[string]int // how often each name was declared
	parents       stateTree
	unvoted       map[write]string // the step that made each
	usage         Usage
	revisedAt     uint64          // when a branch was last discarded, or a step got another winner
	unreported    map[*node]bool  // they have ordered branches since their last report
	reported      chan struct{}   // closed once all reports so far have been sent
	caller        context.Context // the latest Commit's values, for the reports
	sharedRunning int             // branches that may yet write to the store
	sharedEnded   chan struct{}   // closed and replaced when one of them ends
}

// NewRun starts a run.
func (c *Client) NewRun(options RunOptions) *Run {
	options.Workflow = cmp.Or(options.Workflow, c.options.Workflow)
	if options.Store == nil {
		options.Store = &MemoryStore{}
	}
	r := &Run{
		client:      c,
		options:     options,
		id:          cmp.Or(options.ID, rand.Text()),
		solo:        newLock(),
		link:        newLock(),
		evidence:    evidence{declared: map[string]*node{}, unsent: &pb.ArbitrateStreamRequest{}, foldAt: firstFoldBytes},
		knownTerms:  map[string]*pb.Terms{},
		turns:       map[string]int{},
		sharedEnded: make(chan struct{}),
		unvoted:     map[write]string{},
		parents:     stateTree{},
		unreported:  map[*node]bool{},
		reported:    make(chan struct{}),
	}
	close(r.reported)
	r.store = &runStore{run: r, backend: options.Store, lock: newLock(), committed: map[string]content{}}
	r.life, r.end = context.WithCancelCause(c.life)
	return r
}

// ID returns the name that the run has in the daemon's logs and traces.
func (r *Run) ID() string { return r.id }

// Calls returns how much of the run's budget is spent.
func (r *Run) Calls() int { return r.Usage().Branches }

// Usage returns what all the run's steps have cost so far.
func (r *Run) Usage() Usage {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.usage
}

// Close cancels the run's branches and ends its stream. Steps in progress return [ErrClosed].
func (r *Run) Close() {
	r.end(ErrClosed)
	r.finishReports()
	r.link <- struct{}{}
	defer r.link.release()
	r.hangUp()
}

// unlocked lets go of the mutex for something that may take long.
func (r *Run) unlocked(slow func() error) error {
	r.mu.Unlock()
	defer r.mu.Lock()
	return slow()
}

// wait lets go of the mutex until the signal comes or the context ends.
func (r *Run) wait(ctx context.Context, signal <-chan struct{}) error {
	return r.unlocked(func() error {
		select {
		case <-signal:
		case <-ctx.Done():
		}
		return context.Cause(ctx)
	})
}

// holding keeps other goroutines from a lock while it does some work, which may let go of the mutex.
func (r *Run) holding(ctx context.Context, l lock, work func(context.Context) error) error {
	if err := r.unlocked(func() error { return l.acquire(ctx) }); err != nil {
		return err
	}
	defer l.release()
	return work(ctx)
}

// tick advances the clock that orders the run's accesses to the store.
func (r *Run) tick() uint64 { return r.clock.Add(1) }
