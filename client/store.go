package client

import (
	"bytes"
	"context"
	"slices"
	"strings"
	"sync"
)

// Store is state that outlives a branch: a scratchpad, a table, a directory. Keys are
// 1 to 4096 bytes of UTF-8. A run makes one call at a time, so each must return when ctx ends.
type Store interface {
	Get(ctx context.Context, key string) (value []byte, found bool, err error)
	Put(ctx context.Context, key string, value []byte) error
	// Delete succeeds if the key is absent.
	Delete(ctx context.Context, key string) error
	// List returns the keys that start with prefix.
	List(ctx context.Context, prefix string) ([]string, error)
}

// MemoryStore is a [Store] in memory. The zero value is empty and safe for concurrent use.
type MemoryStore struct{ values sync.Map }

// Get implements [Store].
func (s *MemoryStore) Get(_ context.Context, key string) ([]byte, bool, error) {
	value, found := s.values.Load(key)
	if !found {
		return nil, false, nil
	}
	return bytes.Clone(value.([]byte)), true, nil
}

// Put implements [Store].
func (s *MemoryStore) Put(_ context.Context, key string, value []byte) error {
	s.values.Store(key, bytes.Clone(value))
	return nil
}

// Delete implements [Store].
func (s *MemoryStore) Delete(_ context.Context, key string) error {
	s.values.Delete(key)
	return nil
}

// List implements [Store].
func (s *MemoryStore) List(_ context.Context, prefix string) ([]string, error) {
	var keys []string
	for key := range s.values.Range {
		if strings.HasPrefix(key.(string), prefix) {
			keys = append(keys, key.(string))
		}
	}
	slices.Sort(keys)
	return keys, nil
}
