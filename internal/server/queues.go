package server

import (
	"context"
	"runtime"
)

// sizeQueues keeps large messages from holding up smaller ones. The work on a message is bounded by its size, so messages of
// about one size take turns on all the processors but one, and the smallest never wait.
type sizeQueues []sizeQueue

type sizeQueue struct {
	fromBytes int
	turns     chan struct{}
}

func newSizeQueues() (queues sizeQueues) {
	for _, fromBytes := range []int{1 << 20, 128 << 10} {
		queues = append(queues, sizeQueue{fromBytes, make(chan struct{}, max(1, runtime.GOMAXPROCS(0)-1))})
	}
	return queues
}

// run does the work on a message of that size when its turn comes, unless ctx ends first.
func (queues sizeQueues) run(ctx context.Context, size int, work func() error) error {
	for _, queue := range queues {
		if size < queue.fromBytes {
			continue
		}
		select {
		case queue.turns <- struct{}{}:
			defer func() { <-queue.turns }()
		case <-ctx.Done():
		}
		break
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	return work()
}
