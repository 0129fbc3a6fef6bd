// Package store keeps what the gateway remembers between turns: in the process, or in Valkey or Redis.
// All of it expires, and all of it is bounded. docs/holds.md states the bounds.
package store

import (
	"context"
	"crypto/rand"
	"errors"
	"time"
)

// ErrUnavailable is wrapped by every error of a Store's methods.
var ErrUnavailable = errors.New("the gateway's store is unavailable")

// Store maps keys to values. It is safe for concurrent use. Nobody may change a value that it was given or has returned.
type Store interface {
	// Get returns the value of each key, whatever shelf it is on, or nil if it has none.
	Get(ctx context.Context, keys ...string) ([][]byte, error)
	// Renew is Get, and also starts the time to live of each entry again.
	Renew(ctx context.Context, keys ...string) ([][]byte, error)
	// Put sets entries, and moves them to the shelf if they were on another.
	Put(ctx context.Context, shelf Shelf, entries ...Entry) error
	// Swap is Put if the key's value is still old, where nil stands for none. Of callers that race, one succeeds.
	Swap(ctx context.Context, shelf Shelf, entry Entry, old []byte) (swapped bool, err error)
	// List returns the keys on a shelf, the oldest first.
	List(ctx context.Context, shelf Shelf) ([]Listed, error)
	// Secret returns a random key for hashes, which is the same for all who share the store.
	Secret(ctx context.Context) ([]byte, error)
}

// Entry is a key and its value. An empty value is still a value.
type Entry struct {
	Key   string
	Value []byte
}

// Listed is a key, and the time since it was set or renewed.
type Listed struct {
	Key string
	Age time.Duration
}

// Shelf is a group of entries that share bounds. A full shelf forgets its own oldest entries, and never another's.
type Shelf struct {
	// These three name the shelf. The first two become labels of a metric, so no caller may choose them.
	Kind, Workflow, Version string

	TTL time.Duration
	// Entries bounds the number of entries, and Bytes the length of their values together.
	Entries, Bytes int
}

func (s Shelf) name() string { return s.Kind + "/" + s.Workflow + "/" + s.Version }

// Observer hears of what an operator should know. Its methods must not block.
type Observer interface {
	// Forgot reports entries that a full shelf dropped before their time.
	Forgot(kind, workflow string, entries int)
	Failed(error)
}

func newSecret() []byte {
	secret := make([]byte, 32)
	rand.Read(secret)
	return secret
}
