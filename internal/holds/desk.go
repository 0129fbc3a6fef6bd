package holds

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"go.uber.org/zap"

	"github.com/merge-arbiter/arbiterd/internal/config"
	"github.com/merge-arbiter/arbiterd/internal/metrics"
	"github.com/merge-arbiter/arbiterd/internal/store"
)

// ErrUnknown means that no hold has an id.
var ErrUnknown = errors.New("there is no such hold. It may have expired, or its workflow's settings may have changed")

// Desk opens, finds and answers holds. It is safe for concurrent use. Its methods fail if the store does.
type Desk struct {
	Store store.Store
	// Gateways returns the settings of each entry in the operator's file that has a gateway.
	Gateways func() map[string]*config.Gateway
	// Logged is called once for each new hold, and once for each answer.
	Logged func(context.Context, Hold)
	// ReviewURL is where reviewers find the page. It is empty if there is none.
	ReviewURL string
	Metrics   *metrics.Holds
	Log       *zap.Logger

	waiting, notifying seats
	notices            sync.WaitGroup
	// waiters maps a channel of each turn that waits to the id of its hold.
	waiters sync.Map
}

// MayHaveHeld is false if no request with this outline was held lately.
func (d *Desk) MayHaveHeld(ctx context.Context, outline string) (bool, error) {
	values, err := d.Store.Get(ctx, outline)
	return err == nil && values[0] != nil, err
}

// Find returns the hold of the request with this hash, or nil.
func (d *Desk) Find(ctx context.Context, request string) (*Record, error) {
	r, err := d.load(ctx, request)
	if r == nil || d.isDropped(r) {
		return nil, err
	}
	return r, nil
}

// Get returns the hold with an id, or ErrUnknown.
func (d *Desk) Get(ctx context.Context, id string) (*Record, error) {
	if len(id) != idDigits {
		return nil, ErrUnknown
	}
	r, err := d.Find(ctx, id)
	if err == nil && (r == nil || r.ID != id) {
		return nil, ErrUnknown
	}
	return r, err
}

// load returns nil if there is no entry. The hold may be one that is dropped.
func (d *Desk) load(ctx context.Context, hashOrID string) (*Record, error) {
	values, err := d.Store.Get(ctx, keyOf(hashOrID))
	if err != nil || values[0] == nil {
		return nil, err
	}
	return d.decode(values[0])
}

func (d *Desk) decode(stored []byte) (*Record, error) {
	r := &Record{stored: stored}
	if json.Unmarshal(stored, r, anyJSON) != nil || r.Format != format {
		d.Metrics.StoreErrors.Inc()
		d.Log.Error("the gateway's store failed: a hold is damaged, or a later release wrote it", zap.Int("format", r.Format))
		return nil, store.ErrUnavailable
	}
	return r, nil
}

// isDropped is true of an open hold whose workflow's settings have since changed.
func (d *Desk) isDropped(r *Record) bool {
	gateways := d.Gateways()
	now := cmp.Or(gateways[r.Workflow], gateways[config.Default])
	return r.Answer == nil && (now == nil || now.Digest != r.Settings)
}

// save stores a record in place of the version that it was read from. It reports false if that has changed since.
func (d *Desk) save(ctx context.Context, r *Record) (bool, error) {
	old := r.stored
	r.stored = Encode(r)
	// A caller that leaves now must not keep a step that was taken out of the logs.
	return d.Store.Swap(context.WithoutCancel(ctx), r.shelf(), store.Entry{Key: keyOf(r.ID), Value: r.stored}, old)
}

// Open stores a new hold of a request with this outline, and returns it. If an equal request was held meanwhile, it
// returns that hold instead.
func (d *Desk) Open(ctx context.Context, r *Record, outline string) (*Record, error) {
	if err := d.Store.Put(ctx, outlineShelf(r.Entry), store.Entry{Key: outline}); err != nil {
		return nil, err
	}
	r.Format, r.Created = format, time.Now().UTC()
	r.shorten()
	for {
		earlier, err := d.load(ctx, r.ID)
		if err != nil || earlier != nil && !d.isDropped(earlier) {
			return earlier, err
		}
		r.stored = cmp.Or(earlier, &Record{}).stored
		if saved, err := d.save(ctx, r); err != nil {
			return nil, err
		} else if saved {
			d.Logged(ctx, r.Hold)
			return r, nil
		}
	}
}

// List returns the open holds of the workflows that are allowed, the oldest first.
func (d *Desk) List(ctx context.Context, allows func(workflow string) bool) ([]Hold, error) {
	var open []Hold
	for entry, settings := range d.Gateways() {
		if entry != config.Default && !allows(entry) {
			continue
		}
		listed, err := d.Store.List(ctx, openShelf(entry, settings.Digest))
		if err != nil {
			return nil, err
		}
		var keys []string
		for _, each := range listed {
			keys = append(keys, each.Key)
		}
		values, err := d.Store.Get(ctx, keys...)
		if err != nil {
			return nil, err
		}
		for _, value := range values {
			if value == nil {
				continue // It has just expired.
			}
			// One hold that cannot be read must not hide the others.
			if r, err := d.decode(value); err == nil && r.Answer == nil && !d.isDropped(r) && allows(r.Workflow) {
				open = append(open, r.Hold)
			}
		}
	}
	slices.SortStableFunc(open, func(a, b Hold) int { return a.Created.Compare(b.Created) })
	return open, nil
}

// Backlogs counts each workflow's open holds. It leaves out those that the store cannot tell of.
func (d *Desk) Backlogs() (backlogs []metrics.Backlog) {
	for entry, settings := range d.Gateways() {
		listed, err := d.Store.List(context.Background(), openShelf(entry, settings.Digest))
		if err != nil {
			break
		}
		backlog := metrics.Backlog{Workflow: entry, OnHold: string(settings.OnHold), Open: len(listed)}
		if len(listed) > 0 {
			backlog.Oldest = listed[0].Age
		}
		backlogs = append(backlogs, backlog)
	}
	return backlogs
}
