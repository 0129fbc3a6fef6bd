package client

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

// content is what a key holds, or that it is absent.
type content struct {
	value []byte
	found bool
}

func (c content) digest() string { return digest(fmt.Sprint(c.found), string(c.value)) }

// runStore is the user's store, with what it takes to undo writes that were not committed.
type runStore struct {
	run     *Run
	backend Store
	// lock is held across each access, so that the run's clock gives their true order.
	lock      lock
	committed map[string]content // for each key that a branch has written over, what it held before
}

func (s *runStore) locked(ctx context.Context, access func() error) error {
	if err := s.lock.acquire(ctx); err != nil {
		return err
	}
	defer s.lock.release()
	return access()
}

// fetch is like locked, for an access that has a result.
func fetch[T any](ctx context.Context, s *runStore, access func() (T, error)) (result T, err error) {
	err = s.locked(ctx, func() error {
		result, err = access()
		return err
	})
	return result, err
}

func (s *runStore) get(ctx context.Context, key string) (content, error) {
	value, found, err := s.backend.Get(ctx, key)
	return content{bytes.Clone(value), found}, err
}

func (s *runStore) set(ctx context.Context, key string, to content) error {
	if !to.found {
		return s.backend.Delete(ctx, key)
	}
	return s.backend.Put(ctx, key, bytes.Clone(to.value))
}

// getCommitted reads past any write that was not committed. The caller holds the lock.
func (s *runStore) getCommitted(ctx context.Context, key string) (content, error) {
	if before, overwritten := s.committed[key]; overwritten {
		return before, nil
	}
	return s.get(ctx, key)
}

// eachKey changes the store for the driver of a node, who lets go of the run's mutex meanwhile.
func (s *runStore) eachKey(ctx context.Context, keys []string, change func(key string) error) error {
	if len(keys) == 0 {
		return nil
	}
	s.run.mu.Unlock()
	defer s.run.mu.Lock()
	return s.locked(ctx, func() error {
		for _, key := range keys {
			if err := change(key); err != nil {
				return err
			}
		}
		return nil
	})
}

// apply makes a winner's writes.
func (s *runStore) apply(ctx context.Context, writes map[string]content) error {
	return s.eachKey(ctx, slices.Sorted(maps.Keys(writes)), func(key string) error { return s.setCommitted(ctx, key, writes[key]) })
}

// restore undoes the branches' writes to keys.
func (s *runStore) restore(ctx context.Context, keys []string) error {
	return s.eachKey(ctx, keys, func(key string) error {
		if before, overwritten := s.committed[key]; overwritten {
			return s.setCommitted(ctx, key, before)
		}
		return nil
	})
}

// keep makes the live branch's writes the content that every branch reads.
func (s *runStore) keep(ctx context.Context, writes map[string]content) {
	_ = s.eachKey(context.WithoutCancel(ctx), slices.Collect(maps.Keys(writes)), func(key string) error {
		delete(s.committed, key)
		return nil
	})
}

func (s *runStore) setCommitted(ctx context.Context, key string, to content) error {
	if err := s.set(ctx, key, to); err != nil {
		return fmt.Errorf("arbiter: writing %q to the store: %w", key, err)
	}
	delete(s.committed, key)
	s.run.mu.Lock()
	defer s.run.mu.Unlock()
	s.run.evidence.addBaseline(&pb.Baseline{Key: key, Sequence: s.run.tick()})
	return nil
}

// overlaid returns a sorted listing as it would be after changes.
func overlaid(keys []string, prefix string, changes map[string]content) []string {
	keys = slices.DeleteFunc(slices.Clone(keys), func(key string) bool {
		_, changed := changes[key]
		return changed
	})
	for key, change := range changes {
		if change.found && strings.HasPrefix(key, prefix) {
			keys = append(keys, key)
		}
	}
	slices.Sort(keys)
	return keys
}
