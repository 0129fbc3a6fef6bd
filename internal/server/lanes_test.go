package server

import (
	"context"
	"errors"
	"testing"
)

func TestLargeMessagesTakeTurnsAndHoldUpNoSmallerOne(t *testing.T) {
	l := newLanes()
	started := make(chan struct{})
	hold := func() error {
		started <- struct{}{}
		<-t.Context().Done()
		return t.Context().Err()
	}
	idle := func() error { return nil }
	for _, lane := range l {
		if err := l.run(t.Context(), lane.fromBytes, idle); err != nil {
			t.Fatalf("%d bytes, behind larger messages: %v", lane.fromBytes, err)
		}
		for range cap(lane.turns) {
			go func() { _ = l.run(t.Context(), lane.fromBytes, hold) }()
			<-started
		}
		// Its caller leaves once it has begun to wait.
		ctx, hangUp := context.WithCancel(t.Context())
		if err := l.run(onWait{ctx, hangUp}, lane.fromBytes, func() error { return errors.New("it ran out of turn") }); !errors.Is(err, context.Canceled) {
			t.Errorf("%d bytes: %v", lane.fromBytes, err)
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
