// Package memory shares out the memory that calls and streams may hold.
package memory

import (
	"errors"
	"sync/atomic"
)

var (
	// ErrBusy means that other work holds the memory, so a later try may succeed.
	ErrBusy = errors.New("the memory budget is in use")
	// ErrNeverFits means that the lease would not fit an idle daemon either.
	ErrNeverFits = errors.New("the memory budget is too small")
)

// Budget counts the bytes that leases hold. It is safe for concurrent use.
type Budget struct {
	size     int64
	reserved atomic.Int64
}

// NewBudget returns a budget of size bytes.
func NewBudget(size int64) *Budget { return &Budget{size: size} }

// Size returns the whole budget.
func (b *Budget) Size() int64 { return b.size }

// Reserved returns what leases hold now.
func (b *Budget) Reserved() int64 { return b.reserved.Load() }

// Lease returns an empty lease for new work, which may fill only three quarters of the budget. Light work may fill a
// sixteenth more, so that heavy requests cannot crowd it out. The rest is kept for work in progress.
func (b *Budget) Lease() *Lease { return &Lease{budget: b} }

// lightBytes is the most that light work holds. A typical call holds less than half of it.
const lightBytes = 512 << 10

// Lease is the memory of one call, stream or response. It is not safe for concurrent use.
type Lease struct {
	budget   *Budget
	promoted bool
	held     int64
}

// Promote marks the work as in progress, so that it may use the whole budget.
func (l *Lease) Promote() { l.promoted = true }

// ceiling returns how full the budget may be when the lease holds that much.
func (l *Lease) ceiling(held int64) int64 {
	switch size := l.budget.size; {
	case l.promoted:
		return size
	case held <= lightBytes:
		return size / 16 * 13
	default:
		return size / 4 * 3
	}
}

// Grow reserves bytes that are about to be allocated. It never waits: leases that waited for each other would deadlock.
func (l *Lease) Grow(bytes int) error {
	more := int64(bytes)
	ceiling := l.ceiling(l.held + more)
	if l.held+more > ceiling {
		return ErrNeverFits
	}
	for {
		reserved := l.budget.reserved.Load()
		if reserved+more > ceiling {
			return ErrBusy
		}
		if l.budget.reserved.CompareAndSwap(reserved, reserved+more) {
			l.held += more
			return nil
		}
	}
}

// Cover grows the lease to that many bytes, if it holds fewer.
func (l *Lease) Cover(bytes int) error {
	if int64(bytes) <= l.held {
		return nil
	}
	return l.Grow(bytes - int(l.held))
}

// Shrink gives bytes back.
func (l *Lease) Shrink(bytes int) { l.Set(int(l.held) - bytes) }

// Set records what is held in fact, even past the budget.
func (l *Lease) Set(bytes int) {
	l.budget.reserved.Add(int64(bytes) - l.held)
	l.held = int64(bytes)
}

// Release gives everything back.
func (l *Lease) Release() { l.Set(0) }
