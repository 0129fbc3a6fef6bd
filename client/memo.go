package client

import (
	"context"
	"sync"
)

// memo gives all the branches of a step the first answer to each question.
type memo struct {
	asking  sync.Map // from a question to the lock that a branch holds while it asks for all
	answers sync.Map
}

func remember[T any](ctx context.Context, b *Branch, question string, ask func() (T, error)) (none T, err error) {
	stored, _ := b.memo.asking.LoadOrStore(question, newLock())
	asking := stored.(lock)
	select {
	case asking <- struct{}{}:
	case <-b.life.Done():
		return none, ErrBranchEnded
	case <-ctx.Done():
		return none, context.Cause(ctx)
	}
	// A branch may end with its call hanging, and the next one must then take over.
	release := sync.OnceFunc(asking.release)
	defer release()
	defer context.AfterFunc(b.life, release)()

	answer, known := b.memo.answers.Load(question)
	if !known {
		if answer, err = ask(); err != nil {
			return none, err
		} else if b.life.Err() != nil {
			return none, ErrBranchEnded // the answer may have been cut off
		}
		answer, _ = b.memo.answers.LoadOrStore(question, answer)
	}
	return answer.(T), nil
}
