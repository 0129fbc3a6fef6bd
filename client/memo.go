package client

import (
	"context"
	"sync"
)

// memo gives all the branches of a step the first answer to each question.
type memo struct {
	mu      sync.Mutex
	answers map[string]any
	flights map[string]*flight
}

// flight is a question that one branch is asking for all.
type flight struct {
	landed    chan struct{}
	abandoned <-chan struct{} // that branch has ended, perhaps with its call hanging
}

func remember[T any](ctx context.Context, b *Branch, key string, fetch func() (T, error)) (T, error) {
	var none T
	m := b.memo
	for {
		m.mu.Lock()
		if answer, known := m.answers[key]; known {
			m.mu.Unlock()
			return answer.(T), nil
		}
		if m.answers == nil {
			m.answers, m.flights = map[string]any{}, map[string]*flight{}
		}
		ahead := m.flights[key]
		if ahead == nil || isClosed(ahead.landed) || isClosed(ahead.abandoned) {
			break
		}
		m.mu.Unlock()
		select {
		case <-ahead.landed:
		case <-ahead.abandoned:
		case <-b.done:
			return none, ErrBranchEnded
		case <-ctx.Done():
			return none, context.Cause(ctx)
		}
	}
	own := &flight{landed: make(chan struct{}), abandoned: b.done}
	m.flights[key] = own
	m.mu.Unlock()
	defer close(own.landed)

	answer, err := fetch()
	if err != nil {
		return none, err
	}
	if isClosed(b.done) {
		return none, ErrBranchEnded // the answer may have been cut off
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if _, known := m.answers[key]; !known {
		m.answers[key] = answer
	}
	return m.answers[key].(T), nil
}

func isClosed(signal <-chan struct{}) bool {
	select {
	case <-signal:
		return true
	default:
		return false
	}
}
