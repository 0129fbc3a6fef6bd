package passages

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"hash"

	"github.com/merge-arbiter/arbiterd/internal/store"
)

// hasher makes the keys and values that are stored. Replicas of different releases share them.
type hasher struct{ hash.Hash }

func newHasher(ctx context.Context, s store.Store) (hasher, error) {
	secret, err := s.Secret(ctx)
	return hasher{hmac.New(sha256.New, secret)}, err
}

func (h hasher) start(letters []byte) hasher {
	h.Reset()
	h.Write(letters)
	return h
}

const wholePrefix = "passage:"

// key is that of the letters which have been written so far.
func (h hasher) key(prefix string) string {
	return prefix + base64.RawURLEncoding.EncodeToString(h.Sum(nil)[:15])
}

func (h hasher) wholeKey(letters []byte) string { return h.start(letters).key(wholePrefix) }

func (h hasher) openingKey(letters []byte) string { return h.start(letters).key("opening:") }

func (h hasher) ofValues(keys ...string) (hashes []byte) {
	for _, key := range keys {
		hashes = append(hashes, h.start([]byte("value " + key)).Sum(nil)[:8]...)
	}
	return hashes
}
