package gateway

import (
	"errors"
	"io"
	"sync"

	"github.com/merge-arbiter/arbiterd/internal/memory"
)

const (
	// callBytes is what a call to a model holds besides its bodies: buffers, headers and stacks.
	callBytes = 24 << 10
	// firstBufferBytes is the most that is set aside on the word of a Content-Length, before any of it has arrived.
	firstBufferBytes = 128 << 10
)

var errTooLong = errors.New("it is past the limit on its length")

// account is a turn's share of the memory budget. Its samples draw on it side by side.
type account struct {
	mu    sync.Mutex
	lease *memory.Lease
}

func (a *account) grow(bytes int) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.lease.Grow(bytes)
}

func (a *account) shrink(bytes int) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.lease.Shrink(bytes)
}

// promote lets a turn that has begun use the memory that is kept from new ones.
func (a *account) promote() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.lease.Promote()
}

// handOver moves all that is held to a new account, for work that outlives its request.
func (a *account) handOver(budget *memory.Budget) *account {
	next := &account{lease: a.lease}
	a.lease = budget.Lease()
	return next
}

func (a *account) release() { a.lease.Release() }

// readAll reads a body of at most limit bytes, whose size may be unknown (-1). It returns what it has even on an error.
func (a *account) readAll(source io.Reader, size int64, limit int) ([]byte, error) {
	if size > int64(limit) {
		return nil, errTooLong
	}
	next := 4 << 10
	if size >= 0 {
		limit, next = int(size), firstBufferBytes
	}
	var data []byte
	for {
		if len(data) == cap(data) {
			// One byte to spare shows whether the body goes on past the limit.
			room := min(next, limit+1)
			if err := a.grow(room); err != nil {
				return data, err
			}
			a.shrink(cap(data))
			data, next = append(make([]byte, 0, room), data...), 4*room
		}
		n, err := source.Read(data[len(data):cap(data)])
		switch data = data[:len(data)+n]; {
		case len(data) > limit:
			return data, errTooLong
		case errors.Is(err, io.EOF):
			return data, nil
		case err != nil:
			return data, err
		}
	}
}

// meter charges a stream's bytes to an account as they are read, until they are given back.
type meter struct {
	source      io.Reader
	account     *account
	held, limit int
	// beforeRead runs whenever the reader has used up what has arrived.
	beforeRead func()
}

// streamFactor covers a byte in its event, and again in the call that is put together from the events.
const streamFactor = 2

func (m *meter) Read(buffer []byte) (int, error) {
	m.beforeRead()
	n, err := m.source.Read(buffer)
	if m.held+n > m.limit {
		return 0, errTooLong
	}
	if err := m.account.grow(streamFactor * n); err != nil {
		return 0, err
	}
	m.held += n
	return n, err
}

func (m *meter) giveBack(bytes int) {
	bytes = min(bytes, m.held)
	m.held -= bytes
	m.account.shrink(streamFactor * bytes)
}
