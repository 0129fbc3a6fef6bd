package main_test

import (
	"net/http"
	"strings"
	"syscall"
	"testing"

	"google.golang.org/grpc/codes"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/protobuf/proto"

	"github.com/merge-arbiter/arbiterd/internal/arbiter"
	"github.com/merge-arbiter/arbiterd/test/daemontest"
)

func TestShutdownFinishesCallsAndEndsStreamsBetweenMessages(t *testing.T) {
	t.Parallel()
	d := daemontest.Start(t, withHTTP, "--shutdown-grace=50s")
	watch := must(healthpb.NewHealthClient(d.Dial(t)).Watch(deadline(t), &healthpb.HealthCheckRequest{}))
	must(watch.Recv())

	call, message, text := frame(0, must(proto.Marshal(unanimous()))), frame(0, must(proto.Marshal(arbiter.AsMessage(unanimous())))), asJSON(unanimous())
	callBody, finishCall := stalled(t, call[:20])
	streamBody, finishMessage := stalled(t, message[:20])
	httpBody, finishHTTP := stalled(t, text[:20])
	callErr, streamErr, httpCode := make(chan error, 1), make(chan error, 1), make(chan int, 1)
	go func() { callErr <- rawRPC(t, d, callMethod, callBody) }()
	go func() { streamErr <- rawRPC(t, d, streamMethod, streamBody) }()
	go func() {
		defer close(httpCode)
		httpCode <- do(t, &http.Transport{}, newPOST(t, "http://"+d.HTTPAddr+callMethod, httpBody, nil)).code
	}()
	eventually(t, "all three to be in mid-message", func() bool {
		return must(d.Scrape())["arbiter_memory_reserved_bytes"] >= float64(3*80<<10+len(call[5:])+len(message[5:])+len(text))
	})
	waiting := openStream(t, client(t, d))

	check(t, d.Signal(syscall.SIGTERM))
	_, err := waiting.Recv()
	wantStatus(t, err, codes.Unavailable, "shutting down")
	if ready, alive := get(t, d.AdminAddr, "/readyz").code, get(t, d.AdminAddr, "/healthz").code; ready != 503 || alive != 200 {
		t.Errorf("/readyz %d, /healthz %d", ready, alive)
	}

	finishCall(call[20:])
	finishMessage(message[20:])
	check(t, <-callErr)
	wantStatus(t, <-streamErr, codes.Unavailable, "shutting down")
	wantMetric(t, d, `arbiter_decisions_total{verdict="commit",workflow="none"}`, 3)
	finishHTTP(text[20:])
	if code := <-httpCode; code != http.StatusOK {
		t.Errorf("HTTP status %d", code)
	}
	check(t, d.Wait())
	if strings.Contains(d.Logs(), "grace period is over") {
		t.Error("the health watch held up the shutdown")
	}
}

func TestReadinessFailsWhileTheAPIStillServes(t *testing.T) {
	t.Parallel()
	d := daemontest.Start(t, "--shutdown-delay=5m", "--shutdown-grace=10m")
	watch := must(healthpb.NewHealthClient(d.Dial(t)).Watch(deadline(t), &healthpb.HealthCheckRequest{}))
	must(watch.Recv())
	check(t, d.Signal(syscall.SIGTERM))
	if got := must(watch.Recv()).Status; got != healthpb.HealthCheckResponse_NOT_SERVING {
		t.Errorf("health is %v", got)
	}
	wantNoStart(t, "not ready", "health", "--admin-listen", d.AdminAddr)
	wantCommit(t, client(t, d))
	openStream(t, client(t, d))

	if err := d.Stop(); err == nil || !strings.Contains(err.Error(), "terminated") {
		t.Errorf("a second signal gave %v; want an end at once", err)
	}
}

func TestAStuckClientCannotOutlastTheGracePeriod(t *testing.T) {
	t.Parallel()
	d := daemontest.Start(t, "--shutdown-grace=500ms", "--transfer-timeout=1h")
	body, _ := stalled(t, []byte{0, 0, 0, 1, 0})
	done := make(chan error, 1)
	go func() { done <- rawRPC(t, d, callMethod, body) }()
	wantMetric(t, d, "arbiter_memory_reserved_bytes", 80<<10+257)
	check(t, d.Stop())
	if <-done == nil {
		t.Error("the call succeeded")
	}
}
