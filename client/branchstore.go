package client

import (
	"bytes"
	"cmp"
	"context"
	"maps"
	"slices"

	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

// Store returns the branch's way to the run's store. Its writes stay in a private overlay, and only the
// winner's are applied, unless the step is Shared. They are not voted on: see [ErrUnvotedWrite].
// A failed access fails the branch.
func (b *Branch) Store() Store {
	switch store := b.node.run.store; {
	case b.isLive:
		return branchStore{b, liveView{b, store}}
	case b.node.isShared():
		return branchStore{b, sharedView{b, store}}
	default:
		return branchStore{b, privateView{b, store}}
	}
}

type view interface {
	get(ctx context.Context, key string) (content, error)
	set(ctx context.Context, key string, to content) error
	list(ctx context.Context, prefix string) ([]string, error)
}

// branchStore checks keys, and keeps a branch that met an error from voting on what it did not see.
type branchStore struct {
	branch *Branch
	view   view
}

func (s branchStore) Get(ctx context.Context, key string) ([]byte, bool, error) {
	if err := s.check("a store key", key); err != nil {
		return nil, false, err
	}
	got, err := s.view.get(ctx, key)
	if err == nil {
		err = s.branch.checkRead(write{key, got.digest()})
	}
	return bytes.Clone(got.value), got.found, s.branch.spoil(err)
}

func (s branchStore) Put(ctx context.Context, key string, value []byte) error {
	return s.set(ctx, key, content{bytes.Clone(value), true})
}

func (s branchStore) Delete(ctx context.Context, key string) error { return s.set(ctx, key, content{}) }

func (s branchStore) set(ctx context.Context, key string, to content) error {
	if err := s.check("a store key", key); err != nil {
		return err
	}
	return s.branch.spoil(s.view.set(ctx, key, to))
}

func (s branchStore) List(ctx context.Context, prefix string) ([]string, error) {
	if err := s.check("a store prefix", cmp.Or(prefix, "all")); err != nil {
		return nil, err
	}
	keys, err := s.view.list(ctx, prefix)
	for _, key := range keys {
		err = cmp.Or(err, s.branch.checkRead(write{key: key}))
	}
	return keys, s.branch.spoil(err)
}

func (s branchStore) check(what, key string) error {
	return s.branch.disqualify(checkText(what, key, maxKeyBytes))
}

// privateView shows a branch its own writes over committed content, which is read once for the
// whole step. It can see no other branch's write, so it has nothing to put in the ledger.
type privateView struct {
	*Branch
	store *runStore
}

func (v privateView) get(ctx context.Context, key string) (content, error) {
	var own content
	var wrote bool
	if err := v.record(func() { own, wrote = v.writes[key] }); err != nil || wrote {
		return own, err
	}
	return remember(ctx, v.Branch, "get "+key, func() (content, error) {
		return fetch(ctx, v.store, func() (content, error) { return v.store.getCommitted(ctx, key) })
	})
}

func (v privateView) set(_ context.Context, key string, to content) error {
	return v.record(func() { v.writes[key] = to })
}

func (v privateView) list(ctx context.Context, prefix string) ([]string, error) {
	var own map[string]content
	if err := v.record(func() { own = maps.Clone(v.writes) }); err != nil {
		return nil, err
	}
	keys, err := remember(ctx, v.Branch, "list "+prefix, func() ([]string, error) {
		return fetch(ctx, v.store, func() ([]string, error) {
			keys, err := v.store.backend.List(ctx, prefix)
			return overlaid(keys, prefix, v.store.committed), err
		})
	})
	return overlaid(keys, prefix, own), err
}

// sharedView goes straight to the store. Each access is in the ledger before it is made. What a read found
// is also an observation, unless the branch wrote it: no ledger shows a commit or an outside write between two voters' reads.
type sharedView struct {
	*Branch
	store *runStore
}

func (v sharedView) read(ctx context.Context, key string, prefix bool, access func(own map[string]content) error) error {
	return v.store.locked(ctx, func() error {
		var own map[string]content
		if err := v.record(func() {
			own = maps.Clone(v.writes)
			v.ledger.Reads = append(v.ledger.Reads, &pb.Read{Key: key, Prefix: prefix, Sequence: v.node.run.tick()})
		}); err != nil {
			return err
		}
		return access(own)
	})
}

func (v sharedView) observe(key, digest string) error {
	answer, err := v.question(key)
	answer(digest)
	return err
}

func (v sharedView) get(ctx context.Context, key string) (got content, err error) {
	err = v.read(ctx, key, false, func(own map[string]content) error {
		if got, err = v.store.get(ctx, key); err != nil {
			return err
		}
		if wrote, ok := own[key]; ok && wrote.digest() == got.digest() {
			return nil
		}
		return v.observe("store get "+key, got.digest())
	})
	return got, err
}

func (v sharedView) list(ctx context.Context, prefix string) (keys []string, err error) {
	err = v.read(ctx, prefix, true, func(own map[string]content) error {
		if keys, err = v.store.backend.List(ctx, prefix); err != nil {
			return err
		}
		keys = slices.Sorted(slices.Values(keys))
		others := slices.DeleteFunc(slices.Clone(keys), func(key string) bool { return own[key].found })
		return v.observe("store list "+prefix, digest(others...))
	})
	return keys, err
}

func (v sharedView) set(ctx context.Context, key string, to content) error {
	return v.store.locked(ctx, func() error {
		before, err := v.store.getCommitted(ctx, key)
		if err != nil {
			return err
		}
		write := &pb.Write{Key: key, Sequence: v.node.run.tick()}
		if err := v.record(func() {
			v.ledger.Writes = append(v.ledger.Writes, write)
			v.writes[key], v.node.shared.touched[key] = to, true
		}); err != nil {
			return err
		}
		v.store.committed[key] = before
		if err := v.store.set(ctx, key, to); err != nil {
			return err
		}
		// Until the store confirms it, a write may land after any attempt to undo it.
		return v.record(func() { write.Reversible = true })
	})
}
