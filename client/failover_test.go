//go:build failover

package client_test

import (
	"bytes"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/merge-arbiter/arbiterd/client"
	"github.com/merge-arbiter/arbiterd/test/daemontest"
)

const routes = `
http:
  routers:
    arbiter: {rule: "PathPrefix(` + "`/`" + `)", service: arbiter}
  services:
    arbiter:
      loadBalancer:
        servers: [{url: "h2c://%s"}, {url: "h2c://%s"}, {url: "h2c://%s"}]
`

// startProxy puts Traefik in front of three daemons. It makes no health checks, so it sends streams to dead ones too.
func startProxy(t *testing.T, daemons []*daemontest.Daemon) string {
	config := filepath.Join(t.TempDir(), "routes.yaml")
	if err := os.WriteFile(config, fmt.Appendf(nil, routes, daemons[0].Addr, daemons[1].Addr, daemons[2].Addr), 0o600); err != nil {
		t.Fatal(err)
	}
	free, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	address := free.Addr().String()
	free.Close()

	proxy := exec.Command("traefik", "--entrypoints.grpc.address="+address, "--providers.file.filename="+config,
		"--global.checknewversion=false", "--global.sendanonymoususage=false")
	if err := proxy.Start(); err != nil {
		t.Fatalf("%v; run client/test-failover", err)
	}
	t.Cleanup(func() { _ = proxy.Process.Kill(); _ = proxy.Wait() })
	// Until it has read its routes it answers 404, which gRPC takes for a service that does not exist.
	eventually(func() bool {
		response, err := http.Get("http://" + address)
		if err != nil {
			return false
		}
		response.Body.Close()
		return response.StatusCode != http.StatusNotFound
	})
	return address
}

// streamHolder returns the index of the daemon whose metrics show an open stream.
func streamHolder(daemons []*daemontest.Daemon, dead *daemontest.Daemon) (holder int) {
	eventually(func() bool {
		holder = slices.IndexFunc(daemons, func(daemon *daemontest.Daemon) bool {
			if daemon == dead {
				return false
			}
			response, err := http.Get("http://" + daemon.AdminAddr + "/metrics")
			if err != nil {
				return false
			}
			defer response.Body.Close()
			metrics, _ := io.ReadAll(response.Body)
			return bytes.Contains(metrics, []byte("\narbiter_open_streams 1\n"))
		})
		return holder >= 0
	})
	return holder
}

func TestFailover(t *testing.T) {
	daemons := []*daemontest.Daemon{daemontest.Start(t), daemontest.Start(t), daemontest.Start(t)}
	address := startProxy(t, daemons)
	const turns, foldAt = 40, 32 << 10

	calm := workload{seed: 7, turns: turns, during: func(int) {}}
	baseline := calm.play(t, connect(t, address, client.Options{}), foldAt)
	want(t, "transcript with no faults", baseline, calm.expected())

	// Each turn kills the daemon that holds the stream, and brings back the one killed the turn before.
	var dead *daemontest.Daemon
	kills := 0
	stormy := workload{seed: 7, turns: turns, during: func(int) {
		victim := daemons[streamHolder(daemons, dead)]
		victim.Kill()
		kills++
		if dead != nil {
			daemons[slices.Index(daemons, dead)] = daemontest.Start(t, "--listen="+dead.Addr)
		}
		dead = victim
	}}
	tap := &wire{}
	want(t, "transcript under failover", stormy.play(t, connect(t, address, tap.options()), foldAt), baseline)
	want(t, "kills", kills, turns)
	want(t, "a new stream after each kill", tap.streams > kills, true)
	t.Logf("%d turns, %d kills, %d streams", turns, kills, tap.streams)
}

// eventually polls, since other processes send no event when their state changes.
func eventually(condition func() bool) {
	for deadline := time.Now().Add(time.Minute); !condition(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			panic("a condition that the test waits for never held")
		}
	}
}
