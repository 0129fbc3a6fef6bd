package holds

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"
)

// pollEvery is how soon a waiting turn learns of an answer that another replica took.
const pollEvery = time.Second

// Await waits for an open hold's answer until ctx ends, and returns the hold as it then stands. It returns the hold
// still open if that was dropped, or if as many of the workflow's turns are waiting as the limit allows.
func (d *Desk) Await(ctx context.Context, open *Record, limit int) (*Record, error) {
	leave := d.waiting.take(open.Entry, limit)
	if leave == nil {
		d.Metrics.WaitsRefused.WithLabelValues(open.Entry).Inc()
		return open, nil
	}
	defer leave()
	waiting := d.Metrics.Waiting.WithLabelValues(open.Entry)
	waiting.Inc()
	defer waiting.Dec()

	answered := make(chan struct{}, 1)
	d.waiters.Store(answered, open.ID)
	defer d.waiters.Delete(answered)
	var failure error
	for {
		values, err := d.Store.Get(ctx, keyOf(open.ID))
		if err == nil && (!bytes.Equal(values[0], open.stored) || d.isDropped(open)) {
			now, err := d.Get(ctx, open.ID)
			if errors.Is(err, ErrUnknown) {
				return open, nil
			}
			return cmp.Or(now, open), err
		}
		// A store that is down may be back before the wait is over.
		if ctx.Err() == nil {
			failure = err
		}
		select {
		case <-answered:
		case <-time.After(pollEvery):
		case <-ctx.Done():
			return open, failure
		}
	}
}

func (d *Desk) wakeWaiters(id string) {
	for answered := range d.waiters.Range {
		if d.waiters.CompareAndDelete(answered, id) {
			answered.(chan struct{}) <- struct{}{}
		}
	}
}

// seats counts something that each workflow may have only so many of at once.
type seats struct{ taken sync.Map }

// take returns nil if there is no seat, and otherwise the function that gives it back.
func (s *seats) take(workflow string, limit int) (leave func()) {
	counter, _ := s.taken.LoadOrStore(workflow, new(atomic.Int64))
	taken := counter.(*atomic.Int64)
	if leave = func() { taken.Add(-1) }; taken.Add(1) > int64(limit) {
		leave()
		return nil
	}
	return leave
}
