package server

import (
	"context"
	"errors"
	"testing"
)

func TestLargeMessagesTakeTurnsAndHoldUpNoSmallerOne(t *testing.T) {
	l := newSizeQueues()
	started := make(chan struct{})
	hold := func() error {
		started <- struct{}{}
		<-t.Context().Done()
		return t.Context().Err()
	}
	idle := func() error { return nil }
	for _, queue := range l {
		if err := l.run(t.Context(), queue.fromBytes, idle); err != nil {
			t.Fatalf("%d bytes, behind larger messages: %v", queue.fromBytes, err)
		}
		for range cap(queue.turns) {
			go func() { _ = l.run(t.Context(), queue.fromBytes, hold) }()
			<-started
		}
		// Its caller leaves once it has begun to wait.
		ctx, hangUp := context.WithCancel(t.Context())
		if err := l.run(onWait{ctx, hangUp}, queue.fromBytes, func() error { return errors.New("it ran out of turn") }); !errors.Is(err, context.Canceled) {
			t.Errorf("%d bytes: %v", queue.fromBytes, err)
		}
	}
	if err := l.run(t.Context(), 20_000, idle); err != nil {
		t.Errorf("a typical message: %v", err)
	}
}

type onWait struct {
	context.Context
	do func()
}

func (c onWait) Done() <-chan struct{} {
	c.do()
	return c.Context.Done()
}
