package decisionlog

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"
)

// chunkBytes bounds one write, so that a slow reader of a long line shows progress.
const chunkBytes = 256 << 10

type entry struct {
	line    []byte
	release func() // gives back its room in the queue
}

// queue hands lines to the one goroutine that touches the file, so that no caller waits on the disk itself.
type queue struct {
	mu      sync.Mutex
	entries []entry
	next    sink // opened by Reopen and not yet in use
	closed  bool

	wake    chan struct{}
	closing chan struct{}
	done    chan struct{}

	// waitingSince is when the file was offered bytes that it has not taken yet, or nil.
	waitingSince atomic.Pointer[time.Time]
	abandoned    context.Context
	abandon      context.CancelFunc

	// Owned by the goroutine until done is closed.
	file       sink
	failure    error
	retryAfter time.Duration
	onDrop     func()
	onError    func(error)
}

func startQueue(file sink, retryAfter time.Duration, onDrop func(), onError func(error)) *queue {
	q := &queue{
		wake: make(chan struct{}, 1), closing: make(chan struct{}), done: make(chan struct{}),
		file: file, retryAfter: retryAfter, onDrop: onDrop, onError: onError,
	}
	q.abandoned, q.abandon = context.WithCancel(context.Background())
	go q.run()
	return q
}

func (q *queue) push(e entry) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.closed {
		e.release()
		return ErrClosed
	}
	q.entries = append(q.entries, e)
	q.signal()
	return nil
}

func (q *queue) switchTo(next sink) error {
	q.mu.Lock()
	unused, err := next, ErrClosed
	if !q.closed {
		unused, q.next, err = q.next, next, nil
		q.signal()
	}
	q.mu.Unlock()
	if unused != nil {
		_ = unused.Close() // nothing was written to it
	}
	return err
}

func (q *queue) close(ctx context.Context) error {
	q.mu.Lock()
	if !q.closed {
		q.closed = true
		close(q.closing)
		q.signal()
	}
	q.mu.Unlock()
	select {
	case <-q.done:
		return q.failure
	case <-q.abandoned.Done():
		return errors.New("decision log: records are unwritten, as the file takes no more")
	case <-ctx.Done():
		return fmt.Errorf("decision log: records may be unwritten: %w", ctx.Err())
	}
}

// abandonIfStalled watches from outside, since a write to standard output or to a hung disk cannot be interrupted.
func (q *queue) abandonIfStalled(patience time.Duration) {
	for ticks := time.Tick(patience / 10); ; {
		if since := q.waitingSince.Load(); since != nil && time.Since(*since) > patience {
			q.abandon()
			return
		}
		select {
		case <-ticks:
		case <-q.done:
			return
		}
	}
}

func (q *queue) signal() {
	select {
	case q.wake <- struct{}{}:
	default:
	}
}

func (q *queue) run() {
	defer close(q.done)
	for range q.wake {
		q.mu.Lock()
		batch, closed := q.entries, q.closed
		q.entries = nil
		q.mu.Unlock()

		for i, e := range batch {
			if q.failure == nil {
				q.failure = q.write(e.line)
			}
			if q.failure != nil {
				q.onDrop()
			}
			batch[i] = entry{}
			e.release()
		}
		q.adoptNextFile()
		if closed {
			q.failure = errors.Join(q.failure, q.file.Close())
			return
		}
	}
}

// write tries until the line is written whole. It gives up only once the log is closing.
func (q *queue) write(line []byte) error {
	rest := line
	q.adoptNextFile()
	for lastTry := false; ; {
		q.waitingSince.CompareAndSwap(nil, new(time.Now()))
		n, err := q.file.Write(rest[:min(len(rest), chunkBytes)])
		if rest = rest[n:]; err == nil {
			if q.waitingSince.Store(nil); len(rest) == 0 {
				return nil
			}
			continue
		}
		err = fmt.Errorf("decision log: %w", err)
		if lastTry {
			return err
		}
		q.onError(err)
		select {
		case <-time.After(q.retryAfter):
		case <-q.closing:
			lastTry = true
		}
		if q.adoptNextFile() {
			rest = line
		}
	}
}

func (q *queue) adoptNextFile() bool {
	q.mu.Lock()
	next := q.next
	q.next = nil
	q.mu.Unlock()
	if next == nil {
		return false
	}
	if err := q.file.Close(); err != nil {
		q.onError(err)
	}
	q.file = next
	return true
}
