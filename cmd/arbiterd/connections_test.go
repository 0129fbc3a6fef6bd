package main_test

import (
	"bytes"
	"io"
	"net"
	"net/http"
	"testing"

	"github.com/merge-arbiter/arbiterd/test/daemontest"
)

const idleClosed = "arbiter_idle_connections_closed_total"

func TestIdleGRPCConnectionsMakeRoomAndOnesInUseStay(t *testing.T) {
	t.Parallel()
	d := daemontest.Start(t, "--max-connections=2")
	oldest := openStream(t, client(t, d))
	wantCommit(t, client(t, d))
	newest := openStream(t, client(t, d))
	wantMetric(t, d, idleClosed, 1)

	// Both connections are in use now, so the next one waits for a stream to end.
	waiting, answered := client(t, d), make(chan error)
	go func() {
		_, err := waiting.Arbitrate(deadline(t), unanimous())
		answered <- err
	}()
	waitForLog(t, d, "a new connection waits")
	wantStreamCommit(t, newest, askAgain)
	check(t, newest.CloseSend())
	check(t, <-answered)
	wantStreamCommit(t, oldest, askAgain)
}

func TestIdleHTTPConnectionsMakeRoomAndOnesInUseStay(t *testing.T) {
	t.Parallel()
	d := daemontest.Start(t, withHTTP, "--max-connections=3")
	url, request := "http://"+d.HTTPAddr+callMethod, asJSON(unanimous())
	body, finish := stalled(t, request[:10])
	inUse := make(chan int)
	go func() { inUse <- do(t, &http.Transport{}, newPOST(t, url, body, nil)).code }()
	eventually(t, "the call to begin", func() bool { return must(d.Scrape())["arbiter_memory_reserved_bytes"] > 0 })

	silent := must(net.Dial("tcp", d.HTTPAddr))
	defer silent.Close()
	for range 3 {
		pool := &http.Transport{}
		defer pool.CloseIdleConnections()
		resp, err := pool.RoundTrip(newPOST(t, url, bytes.NewReader(request), nil))
		check(t, err)
		must(io.ReadAll(resp.Body))
		check(t, resp.Body.Close())
	}
	wantMetric(t, d, idleClosed, 2)
	if finish(request[10:]); <-inUse != http.StatusOK {
		t.Error("the call in progress failed")
	}
}
