package server

import (
	"context"
	"runtime"
)

// lanes keeps large messages from holding up smaller ones. The work on a message is bounded by its size, so messages of
// about one size take turns on all the processors but one, and the smallest never wait.
type lanes []lane

type lane struct {
	fromBytes int
	turns     chan struct{}
}

func newLanes() (l lanes) {
	for _, fromBytes := range []int{1 << 20, 128 << 10} {
		l = append(l, lane{fromBytes, make(chan struct{}, max(1, runtime.GOMAXPROCS(0)-1))})
	}
	return l
}

// run does the work on a message of that size when its turn comes, unless ctx ends first.
func (l lanes) run(ctx context.Context, size int, work func() error) error {
	for _, lane := range l {
		if size < lane.fromBytes {
			continue
		}
		select {
		case lane.turns <- struct{}{}:
			defer func() { <-lane.turns }()
		case <-ctx.Done():
		}
		break
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	return work()
}
