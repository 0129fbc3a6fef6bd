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
	"strconv"

	"github.com/go-json-experiment/json/jsontext"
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

// Canonical gives one spelling to JSON texts that differ only in the order of keys, in spacing or in escapes.
func Canonical(text []byte) []byte {
	canonical, _ := jsontext.AppendFormat(nil, text, anyJSON, // What is no JSON stays as it is.
		jsontext.ReorderRawObjects(true), jsontext.PreserveRawStrings(false), jsontext.CanonicalizeRawFloats(true))
	return canonical
}

// Outline is equal for requests that are the same, and for few others. It spares most turns the hash of their canonical
// body, which would take half their time. It counts letters that no escape and no number has.
func Outline(workflow, runID string, body []byte) string {
	outline := []byte("outline:" + workflow + "/" + runID)
	for _, letter := range []byte("ios") {
		outline = strconv.AppendInt(append(outline, ' '), int64(bytes.Count(body, []byte{letter})), 10)
	}
	return string(outline)
}
