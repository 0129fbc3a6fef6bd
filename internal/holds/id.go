package holds

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"hash/maphash"
	"sync/atomic"
)

// A hold's id is the hash of its request and then some random digits. Those tell it from a later hold of the same
// request, which a reviewer who still has the old id has not seen.
const (
	hashDigits = 24
	// IDDigits is the length of an id, which is in hexadecimal.
	IDDigits = 32
)

func keyOf(hashOrID string) string { return "hold:" + hashOrID[:hashDigits] }

// NewID returns an id for a hold of the request with this hash.
func NewID(request string) string {
	random := make([]byte, (IDDigits-hashDigits)/2)
	rand.Read(random)
	return request + hex.EncodeToString(random)
}

// Hash returns a keyed hash of some texts, which is the same on all replicas that share the store.
func (d *Desk) Hash(ctx context.Context, texts ...[]byte) (string, error) {
	secret, err := d.Store.Secret(ctx)
	if err != nil {
		return "", err
	}
	hash := hmac.New(sha256.New, secret)
	for _, text := range texts {
		hash.Write(binary.BigEndian.AppendUint64(nil, uint64(len(text))))
		hash.Write(text)
	}
	return hex.EncodeToString(hash.Sum(nil))[:hashDigits], nil
}

// heldBodies has a bit set for the body of each request that this process has ever held. It spares most turns the
// Hash of their body, which took a ninth of the time of a turn with no effect. Bodies may share a bit.
type heldBodies [1 << 14]atomic.Uint64

var bodySeed = maphash.MakeSeed()

func (h *heldBodies) bitOf(body []byte) (word *atomic.Uint64, bit uint64) {
	hash := maphash.Bytes(bodySeed, body)
	return &h[hash/64%uint64(len(h))], 1 << (hash % 64)
}

// MayHaveHeld is false only if no request with this body has a hold.
func (d *Desk) MayHaveHeld(body []byte) bool {
	word, bit := d.heldBodies.bitOf(body)
	return !d.OwnsStore || word.Load()&bit != 0
}
