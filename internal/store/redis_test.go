//go:build agents

package store_test

import (
	"bytes"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/merge-arbiter/arbiterd/internal/store"
	"github.com/merge-arbiter/arbiterd/test/valkeytest"
)

func connect(t *testing.T, url string) subject {
	t.Helper()
	o := newObserver()
	s, err := store.Open(url, o)
	if err != nil {
		t.Fatal(err)
	}
	return subject{s, o, t}
}

func TestValkey(t *testing.T) {
	for name, test := range suite {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(connect(t, valkeytest.Start(t).URL))
		})
	}
}

func TestReplicasAgreeOnTheSecretEvenAfterValkeyLostIt(t *testing.T) {
	t.Parallel()
	server := valkeytest.Start(t)
	secretOf := func(s subject) []byte {
		secret, _ := s.Secret(t.Context())
		return secret
	}
	older := connect(t, server.URL)
	first := secretOf(older)
	if first == nil || !bytes.Equal(first, secretOf(connect(t, server.URL))) {
		t.Fatal("two replicas have different secrets")
	}
	server.Stop()
	server.Restart(t)
	second := secretOf(connect(t, server.URL))
	if second == nil || bytes.Equal(first, second) {
		t.Fatalf("the secret of an empty server is %x", second)
	}
	for deadline := time.Now().Add(time.Minute); !bytes.Equal(secretOf(older), second); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("the older replica keeps its own secret")
		}
	}
}

func TestValkeysFailuresAreReportedWithoutThePassword(t *testing.T) {
	t.Parallel()
	server := valkeytest.Start(t)
	wrong := connect(t, strings.Replace(server.URL, valkeytest.Password, "not-"+valkeytest.Password, 1))
	_, refused := wrong.Get(t.Context(), "key")
	server.Stop()
	right := connect(t, server.URL)
	down := right.Put(t.Context(), shelf("a"), store.Entry{Key: "key"})
	for _, err := range []error{refused, down} {
		if !errors.Is(err, store.ErrUnavailable) || strings.Contains(err.Error(), valkeytest.Password) {
			t.Errorf("got %v", err)
		}
	}
	if len(wrong.failures) != 1 || len(right.failures) != 1 {
		t.Errorf("the observers heard %v and %v", wrong.failures, right.failures)
	}
}
