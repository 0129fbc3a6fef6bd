package dial_test

import (
	"crypto/tls"
	"errors"
	"testing"

	"github.com/merge-arbiter/arbiterd/internal/dial"
)

// No connection is ever used here, so none is made.
func TestATokenLeavesThisHostOnlyUnderTLS(t *testing.T) {
	refused := func(address string, options dial.Options) bool {
		options.Token = "secret\n"
		conn, err := dial.Daemon(address, options)
		if err == nil {
			conn.Close()
		} else if !errors.Is(err, dial.ErrTokenInTheClear) {
			t.Errorf("%s: %v", address, err)
		}
		return err != nil
	}
	for _, address := range []string{"127.0.0.1:1", "[::1]:1", "LocalHost:1", ":1", "dns:///localhost:1", "unix:///run/a.sock", "unix-abstract:a"} {
		if refused(address, dial.Options{}) {
			t.Errorf("%s is on this host", address)
		}
	}
	for _, address := range []string{"arbiter.example:1", "192.0.2.1:1", "localhost.example:1", "dns:///arbiter.example:1"} {
		if !refused(address, dial.Options{}) || refused(address, dial.Options{TLS: &tls.Config{}}) || refused(address, dial.Options{AllowInsecure: true}) {
			t.Errorf("%s needs TLS or AllowInsecure, and no more", address)
		}
	}
}
