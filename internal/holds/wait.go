package holds

import (
	"bytes"
	"context"
	"sync"
	"time"
)

// pollEvery is how soon a waiting turn learns of an answer that another replica took.
const pollEvery = time.Second

// Await waits for an open hold's answer until ctx ends, and returns the hold as it then stands. It returns the hold
// still open if that was dropped, or if as many of the workflow's turns are waiting as the limit allows.
func (d *Desk) Await(ctx context.Context, open *Record, limit int) (*Record, error) {
	if !d.waiting.take(open.Entry, limit) {
		d.Metrics.WaitsRefused.WithLabelValues(open.Entry).Inc()
		return open, nil
	}
	defer d.waiting.leave(open.Entry)
	waiting := d.Metrics.Waiting.WithLabelValues(open.Entry)
	waiting.Inc()
	defer waiting.Dec()

	var failure error
	for {
		answered := d.answered.next()
		values, err := d.Store.Get(ctx, keyOf(open.ID))
		// A store that is down may be back before the wait is over.
		if ctx.Err() == nil {
			failure = err
		}
		if err == nil && (!bytes.Equal(values[0], open.stored) || d.isDropped(open)) {
			now, err := d.decode(values[0])
			if now == nil || now.ID != open.ID {
				return open, err
			}
			return now, nil
		}
		select {
		case <-answered:
		case <-time.After(pollEvery):
		case <-ctx.Done():
			return open, failure
		}
	}
}

// seats counts something that each workflow may have only so many of at once.
type seats struct {
	mu    sync.Mutex
	taken map[string]int
}

func (s *seats) take(workflow string, limit int) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.taken[workflow] >= limit {
		return false
	}
	if s.taken == nil {
		s.taken = map[string]int{}
	}
	s.taken[workflow]++
	return true
}

func (s *seats) leave(workflow string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.taken[workflow]--
}

// signal wakes all who wait for it.
type signal struct {
	mu     sync.Mutex
	raised chan struct{}
}

func (s *signal) next() <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.raised == nil {
		s.raised = make(chan struct{})
	}
	return s.raised
}

func (s *signal) raise() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.raised != nil {
		close(s.raised)
		s.raised = nil
	}
}
