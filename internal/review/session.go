package review

import (
	"context"
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"time"

	"github.com/merge-arbiter/arbiterd/internal/store"
)

// A session is a random secret that each form of the page sends back. It is in no cookie, which a browser would also
// send to an agent's server on another port of the host, and in no URL, which a reviewer might pass on.
//
// The store has the reviewer's token, sealed under that secret. So a session works on every replica, and ends when the
// token is taken out of the file. Neither the secret nor the store alone gives the token away.
var sessions = store.Shelf{Kind: "sessions", TTL: 12 * time.Hour, Entries: 10_000, Bytes: 4 << 20}

func keyOf(session string) string { return fmt.Sprintf("session:%x", sha256.Sum256([]byte(session))) }

func sealerOf(session string) cipher.AEAD {
	key := sha256.Sum256([]byte("seal:" + session))
	block, _ := aes.NewCipher(key[:]) // These fail only for a key of another length.
	sealer, _ := cipher.NewGCMWithRandomNonce(block)
	return sealer
}

func (s service) beginSession(ctx context.Context, token string) (session string, _ error) {
	session = rand.Text()
	return session, s.desk.Store.Put(ctx, sessions, store.Entry{Key: keyOf(session), Value: sealerOf(session).Seal(nil, nil, []byte(token), nil)})
}

func (s service) endSession(ctx context.Context, session string) error {
	return s.desk.Store.Put(ctx, sessions, store.Entry{Key: keyOf(session)})
}

func (s service) reviewerOf(ctx context.Context, session string) (*Reviewer, error) {
	sealed, err := s.desk.Store.Get(ctx, keyOf(session))
	if err != nil {
		return nil, err
	}
	token, _ := sealerOf(session).Open(nil, nil, sealed[0], nil) // One that has ended gives no token.
	if reviewer := s.identify("Bearer " + string(token)); reviewer != nil {
		return reviewer, nil
	}
	return nil, errSignedOut
}
