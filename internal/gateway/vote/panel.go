package vote

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/merge-arbiter/arbiterd/internal/metrics"
)

const (
	// firstBackoff is the least wait before a witness is tried again. It doubles with each try.
	firstBackoff = 250 * time.Millisecond
	// maxRetries holds for a witness that fails without saying that it is busy. A busy one is waited for by the clock.
	maxRetries = 2
)

// panel fills seats with samples from the witnesses in turn. A call that gets no answer fills no seat: it is made
// again after a wait, or goes to the next witness. A panel is not safe for concurrent use.
type panel struct {
	*Setup
	ctx     context.Context
	cancel  context.CancelFunc
	drawing sync.WaitGroup
	calls   atomic.Int32

	witnesses []*witness
	nextUp    int
	arrivals  chan arrival
	// pending counts the seats that next has yet to return, and lost those of them that no witness is left to fill.
	pending, lost int
	// failure is why the latest witness was given up.
	failure *Failure
}

type witness struct {
	number int
	// isProbed is true while one call finds out whether it answers again. Its other seats wait for that, as queued.
	isProbed bool
	queued   int
	retries  int
	waited   time.Duration
	givenUp  bool
}

type arrival struct {
	*Sample
	from    *witness
	isProbe bool
}

func newPanel(ctx context.Context, setup *Setup) *panel {
	p := &panel{Setup: setup, arrivals: make(chan arrival)}
	p.ctx, p.cancel = context.WithCancel(ctx)
	for number := range setup.Witnesses {
		p.witnesses = append(p.witnesses, &witness{number: number})
	}
	return p
}

// stop cancels the samples that are still being drawn, and returns how many calls were made.
func (p *panel) stop() int {
	p.cancel()
	p.drawing.Wait()
	return int(p.calls.Load())
}

func (p *panel) canDraw() bool {
	return slices.ContainsFunc(p.witnesses, func(w *witness) bool { return !w.givenUp })
}

// launch opens seats, which are filled side by side.
func (p *panel) launch(seats int) {
	for range seats {
		p.pending++
		p.assign()
	}
}

func (p *panel) assign() {
	for range p.witnesses {
		w := p.witnesses[p.nextUp%len(p.witnesses)]
		if p.nextUp++; w.givenUp {
			continue
		}
		if w.isProbed {
			w.queued++
		} else {
			p.draw(w, 0)
		}
		return
	}
	p.lost++
}

// draw calls a witness. A call that waits first is its probe.
func (p *panel) draw(w *witness, wait time.Duration) {
	p.drawing.Go(func() {
		if wait > 0 {
			select {
			case <-time.After(wait):
			case <-p.ctx.Done():
				return
			}
		}
		p.calls.Add(1)
		select {
		case p.arrivals <- arrival{p.Draw(p.ctx, w.number), w, wait > 0}:
		case <-p.ctx.Done():
		}
	})
}

// next waits for a seat to be filled. If no witness is left to fill it, the sample has the last one's failure.
func (p *panel) next() (*Sample, error) {
	for p.lost == 0 {
		select {
		case <-p.ctx.Done():
			return nil, p.ctx.Err()
		case a := <-p.arrivals:
			w := a.from
			if w.isProbed = w.isProbed && !a.isProbe; !a.IsAnswer() {
				p.retry(w, a.Failure)
				continue
			}
			for ; !w.isProbed && w.queued > 0; w.queued-- {
				p.draw(w, 0)
			}
			p.pending--
			return a.Sample, nil
		}
	}
	p.pending, p.lost = p.pending-1, p.lost-1
	return &Sample{Failure: p.failure}, nil
}

func (p *panel) retry(w *witness, failure *Failure) {
	if w.queued++; w.isProbed {
		return
	}
	wait := max(failure.RetryAfter, firstBackoff<<w.retries)
	isBusy := failure.Cause == metrics.RateLimited || failure.RetryAfter > 0
	// A sample that timed out has had its time.
	mayPass := !failure.Lasting && failure.Cause != metrics.TimedOut && (isBusy || w.retries < maxRetries)
	if mayPass && !w.givenUp && wait <= p.RetryWait-w.waited {
		w.isProbed, w.queued, w.retries, w.waited = true, w.queued-1, w.retries+1, w.waited+wait
		p.draw(w, wait)
		return
	}
	// A cause that may pass is the one to report, since another try of the whole turn could then succeed.
	if w.givenUp = true; p.failure == nil || !failure.Lasting {
		p.failure = failure
	}
	for ; w.queued > 0; w.queued-- {
		p.assign()
	}
}
