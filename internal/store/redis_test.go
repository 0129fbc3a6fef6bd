//go:build agents

package store_test

import (
	"bytes"
	"errors"
	"io"
	"net"
	"strings"
	"sync/atomic"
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

// forgetfulProxy passes connections on to a server. Once loseNext is set, it hangs up in place of the next answer.
func forgetfulProxy(t *testing.T, server string, loseNext *atomic.Bool) (address string) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	relay := func(client net.Conn) {
		defer client.Close()
		upstream, err := net.Dial("tcp", server)
		if err != nil {
			return
		}
		defer upstream.Close()
		go func() { _, _ = io.Copy(upstream, client) }()
		for answer := make([]byte, 4096); ; {
			n, err := upstream.Read(answer)
			if err != nil || loseNext.Swap(false) {
				return
			}
			_, _ = client.Write(answer[:n])
		}
	}
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go relay(client)
		}
	}()
	return listener.Addr().String()
}

func TestASwapStillSucceedsIfValkeysAnswerIsLost(t *testing.T) {
	t.Parallel()
	var loseNext atomic.Bool
	credentials, address, _ := strings.Cut(valkeytest.Start(t).URL, "@")
	s := connect(t, credentials+"@"+forgetfulProxy(t, address, &loseNext))
	s.put(shelf("a"), "key", "approved")
	loseNext.Store(true)
	if !s.swap(shelf("a"), "key", "delivered", []byte("approved")) || loseNext.Load() {
		t.Error("the swap that took place was not reported, or no answer was lost")
	}
	if s.swap(shelf("a"), "key", "delivered", []byte("approved")) {
		t.Error("another caller's equal swap succeeded too")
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
