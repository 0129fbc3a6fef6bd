package holds

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/merge-arbiter/arbiterd/internal/gateway/protocol"
)

// A hold's id is the hash of its request and then some random digits. Those tell it from a later hold of the same
// request, which a reviewer who still has the old id has not seen.
const (
	hashDigits = 24
	idDigits   = 32
)

func keyOf(hashOrID string) string { return "hold:" + hashOrID[:hashDigits] }

// NewID returns an id for a hold of the request with this hash.
func NewID(request string) string { return fmt.Sprintf("%s%08x", request, rand.Uint32()) }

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

// canonical gives one spelling to JSON texts that differ only in the order of keys, in spacing or in escapes.
func canonical(text []byte) []byte {
	spelled, _ := jsontext.AppendFormat(nil, text, anyJSON, // What is no JSON stays as it is.
		jsontext.ReorderRawObjects(true), jsontext.PreserveRawStrings(false), jsontext.CanonicalizeRawFloats(true))
	return spelled
}

// RequestHash is equal for requests that are the same, and so share a hold. It leaves out whether they stream, because
// some clients try again without a stream when one ends in an error.
func (d *Desk) RequestHash(ctx context.Context, caller, runID string, body protocol.Body) (string, error) {
	body = body.WithoutStreaming()
	slices.SortFunc(body, func(a, b protocol.Member) int { return strings.Compare(a.Name, b.Name) })
	texts := [][]byte{[]byte(caller), []byte(runID)}
	for _, member := range body {
		texts = append(texts, []byte(member.Name), canonical(member.Value))
	}
	return d.Hash(ctx, texts...)
}

// Outline is equal for requests that are the same, and for few others. It spares most turns their RequestHash, which
// would take half their time. It counts letters that no escape and no number has.
func Outline(workflow, runID string, body protocol.Body) string {
	var counts [3]int
	for _, member := range body.WithoutStreaming() {
		for i, letter := range []byte("ios") {
			counts[i] += bytes.Count(member.Value, []byte{letter})
		}
	}
	return fmt.Sprintf("outline:%s/%s %d", workflow, runID, counts)
}
