package store

import (
	"context"
	"crypto/rand"
	_ "embed"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"
)

const (
	// patience is the longest that a turn waits for one operation, with its retries.
	patience = 3 * time.Second
	// secretLasts is how long the secret is used before it is read again. A server that lost its data may have
	// been given another by a replica that started since.
	secretLasts = time.Second
)

//go:embed shelves.lua
var shelvesSource string

var shelves = redis.NewScript(shelvesSource)

type redisStore struct {
	client   *redis.Client
	observer Observer
	secret   atomic.Pointer[datedSecret]
}

type datedSecret struct {
	bytes []byte
	read  time.Time
}

func init() {
	logging.Disable() // The library would write lines of its own format into the daemon's log.
}

// Open returns the store at a URL, or one in the process if the URL is empty. It connects on first use.
func Open(url string, observer Observer) (Store, error) {
	if url == "" {
		return NewMemory(observer), nil
	}
	options, err := redis.ParseURL(url)
	if err != nil {
		// The library's error may quote the password.
		return nil, errors.New("it must be a URL such as redis://:PASSWORD@HOST:6379/0, with any special character of the password percent-encoded")
	}
	options.ContextTimeoutEnabled = true
	// The script needs nothing of the newer protocol, the greeting or the pool for pipelines, which all take memory.
	options.Protocol, options.DisableIdentity, options.PipelinePoolSize = 2, true, -1
	r := &redisStore{client: redis.NewClient(options), observer: observer}
	r.secret.Store(&datedSecret{bytes: newSecret()})
	return r, nil
}

func (r *redisStore) run(ctx context.Context, arguments ...any) (any, error) {
	limited, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	result, err := shelves.Run(limited, r.client, nil, arguments...).Result()
	if err == nil {
		return result, nil
	}
	if ctx.Err() == nil {
		r.observer.Failed(err)
	}
	return nil, fmt.Errorf("%w: %w", ErrUnavailable, err)
}

func (r *redisStore) Get(ctx context.Context, keys ...string) ([][]byte, error) {
	return r.get(ctx, "get", keys)
}

func (r *redisStore) Renew(ctx context.Context, keys ...string) ([][]byte, error) {
	return r.get(ctx, "renew", keys)
}

func (r *redisStore) get(ctx context.Context, operation string, keys []string) ([][]byte, error) {
	if len(keys) == 0 {
		return nil, nil
	}
	arguments := []any{operation}
	for _, key := range keys {
		arguments = append(arguments, key)
	}
	found, err := r.run(ctx, arguments...)
	if err != nil {
		return nil, err
	}
	values := make([][]byte, len(keys))
	for i, value := range found.([]any) {
		if text, present := value.(string); present {
			values[i] = []byte(text)
		}
	}
	return values, nil
}

func (r *redisStore) Put(ctx context.Context, shelf Shelf, entries ...Entry) error {
	if len(entries) == 0 {
		return nil
	}
	var pairs []any
	for _, entry := range entries {
		pairs = append(pairs, entry.Key, entry.Value)
	}
	_, err := r.write(ctx, "put", shelf, pairs...)
	return err
}

func (r *redisStore) Swap(ctx context.Context, shelf Shelf, entry Entry, old []byte) (bool, error) {
	return r.write(ctx, "swap", shelf, rand.Text(), old != nil, old, entry.Key, entry.Value)
}

func (r *redisStore) write(ctx context.Context, operation string, shelf Shelf, rest ...any) (written bool, err error) {
	result, err := r.run(ctx, append([]any{operation, shelf.name(), shelf.TTL.Milliseconds(), shelf.Entries, shelf.Bytes}, rest...)...)
	if err != nil {
		return false, err
	}
	forgotten := int(result.(int64)) // negative if nothing was written
	if forgotten > 0 {
		r.observer.Forgot(shelf.Kind, shelf.Workflow, forgotten)
	}
	return forgotten >= 0, nil
}

func (r *redisStore) List(ctx context.Context, shelf Shelf) (listed []Listed, _ error) {
	pairs, err := r.run(ctx, "list", shelf.name(), shelf.TTL.Milliseconds())
	if err != nil {
		return nil, err
	}
	for pair := range slices.Chunk(pairs.([]any), 2) {
		listed = append(listed, Listed{pair[0].(string), time.Duration(pair[1].(int64)) * time.Microsecond})
	}
	return listed, nil
}

func (r *redisStore) Secret(ctx context.Context) ([]byte, error) {
	known := r.secret.Load()
	if time.Since(known.read) < secretLasts {
		return known.bytes, nil
	}
	shared, err := r.run(ctx, "secret", known.bytes)
	if err != nil {
		return nil, err
	}
	known = &datedSecret{[]byte(shared.(string)), time.Now()}
	r.secret.Store(known)
	return known.bytes, nil
}
