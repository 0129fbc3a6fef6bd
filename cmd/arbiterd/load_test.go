package main_test

import (
	"bytes"
	"compress/gzip"
	"context"
	"fmt"
	"net/http"
	"os"
	"runtime"
	"strings"
	"sync"
	"testing"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/connectivity"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/merge-arbiter/arbiterd/internal/arbiter"
	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
	"github.com/merge-arbiter/arbiterd/test/daemontest"
)

func gzipped(data []byte) []byte {
	var out bytes.Buffer
	w := must(gzip.NewWriterLevel(&out, gzip.BestSpeed))
	must(w.Write(data))
	return must(&out, w.Close()).Bytes()
}

var (
	emptyBranches        = sync.OnceValue(func() []byte { return bytes.Repeat([]byte{3<<3 | 2, 0}, 15<<20/2) })
	gzippedEmptyBranches = sync.OnceValue(func() []byte { return frame(1, gzipped(emptyBranches())) })
)

func wantPeakBelow(t *testing.T, d *daemontest.Daemon, mebibytes int) {
	t.Helper()
	if runtime.GOOS != "linux" {
		t.Skip("resident memory is read from /proc")
	}
	if strings.Contains(os.Getenv("GOFLAGS"), "-race") {
		t.Skip("the race detector multiplies the daemon's memory")
	}
	peak := must(d.PeakResidentBytes()) >> 20
	t.Logf("peak resident memory: %d MiB", peak)
	if peak >= mebibytes {
		t.Errorf("want less than %d MiB", mebibytes)
	}
}

func TestElementsAreCountedBeforeTheyAreDecoded(t *testing.T) {
	t.Parallel()
	d := daemontest.Start(t, withHTTP, "--memory-budget=2GiB")
	wantInvalid(t, d.Dial(t).Invoke(deadline(t), callMethod, raw(emptyBranches()), raw(nil)), "branches")
	for _, method := range []string{callMethod, streamMethod} {
		wantStatus(t, rawRPC(t, d, method, bytes.NewReader(gzippedEmptyBranches()), "Grpc-Encoding", "gzip"), codes.InvalidArgument, "branches")
	}
	text := []byte(`{"branches":[{}` + strings.Repeat(",{}", 15<<20/3) + "]}")
	wantInvalid(t, post(t, d, text).err(), "branches")
	wantStatus(t, post(t, d, bytes.Repeat([]byte("["), 15<<20)).err(), codes.InvalidArgument, "expected an object")
	wantPeakBelow(t, d, 200)
}

func TestAStormOfLargeMessagesStaysWithinTheBudget(t *testing.T) {
	t.Parallel()
	d := daemontest.Start(t, "--memory-budget=48MiB")
	inProgress := openStream(t, client(t, d))
	conn := d.Dial(t)
	var storm sync.WaitGroup
	for i := range 40 {
		storm.Go(func() {
			var err error
			if i%10 == 0 {
				err = conn.Invoke(deadline(t), callMethod, raw(emptyBranches()), raw(nil))
			} else {
				err = rawRPC(t, d, callMethod, bytes.NewReader(gzippedEmptyBranches()), "Grpc-Encoding", "gzip")
			}
			if code := status.Code(err); code != codes.InvalidArgument && code != codes.ResourceExhausted {
				t.Errorf("got %v", err)
			}
		})
		wantStreamCommit(t, inProgress, askAgain)
	}
	storm.Wait()
	wantCommit(t, client(t, d))
	wantPeakBelow(t, d, 2*48+32)
}

func TestOversizedMessagesAreRefusedAndCounted(t *testing.T) {
	t.Parallel()
	fits, tooBig := bulky(50_000), bulky(50_000)
	tooBig.Branches[0].Value += "v"
	d := daemontest.Start(t, withHTTP, fmt.Sprint("--limit-message-bytes=", proto.Size(fits)))
	c := client(t, d)
	for _, opts := range [][]grpc.CallOption{nil, {grpc.UseCompressor("gzip")}} {
		must(c.Arbitrate(deadline(t), fits, opts...))
		_, err := c.Arbitrate(deadline(t), tooBig, opts...)
		wantStatus(t, err, codes.ResourceExhausted, "limit")
		if detail[*errdetails.RetryInfo](err) != nil {
			t.Error("a retry cannot help")
		}
		_, err = exchange(must(c.ArbitrateStream(deadline(t), opts...)), arbiter.AsMessage(tooBig))
		wantStatus(t, err, codes.ResourceExhausted, "limit")
	}
	for _, r := range []reply{post(t, d, asJSON(tooBig)), post(t, d, gzipped(asJSON(tooBig)), "Content-Encoding", "gzip")} {
		wantStatus(t, r.err(), codes.ResourceExhausted, "limit")
		if r.code != http.StatusRequestEntityTooLarge {
			t.Errorf("HTTP status %d", r.code)
		}
	}
	wantMetric(t, d, refused("too_large"), 6)
}

func TestEachLimitIsAFlag(t *testing.T) {
	t.Parallel()
	req := workedCase("entangled")
	req.Nodes = append(req.Nodes, &pb.Node{Id: "spare", Launched: 2, MaxFaults: new(uint32(2))})
	must(exchange(must(client(t, daemontest.Start(t)).ArbitrateStream(deadline(t))), arbiter.AsMessage(req)))
	for _, limit := range []string{"evidence-bytes", "nodes", "branches", "branches-per-node", "elements", "id-bytes", "key-bytes", "max-faults", "count"} {
		want := codes.InvalidArgument
		if limit == "evidence-bytes" {
			want = codes.ResourceExhausted
		}
		d := daemontest.Start(t, "--limit-"+limit+"=1", "--max-branches=1")
		if _, err := exchange(must(client(t, d).ArbitrateStream(deadline(t))), arbiter.AsMessage(req)); status.Code(err) != want {
			t.Errorf("--limit-%s: got %v; want %v", limit, err, want)
		}
	}
}

func TestAFullBudgetShedsNewWorkAndSparesStreams(t *testing.T) {
	t.Parallel()
	d := daemontest.Start(t, withHTTP, "--memory-budget=4MiB")
	c := client(t, d)
	_, err := c.Arbitrate(deadline(t), bulky(1<<20))
	wantStatus(t, err, codes.ResourceExhausted, "--memory-budget")

	ctx, closeStreams := context.WithCancel(deadline(t))
	defer closeStreams()
	var streams []stream
	for err = nil; err == nil && len(streams) < 1000; {
		s := must(c.ArbitrateStream(ctx))
		if _, err = exchange(s, arbiter.AsMessage(unanimous())); err == nil {
			streams = append(streams, s)
		}
	}
	wantStatus(t, err, codes.ResourceExhausted, "in use")
	_, err = c.Arbitrate(ctx, bulky(20_000))
	wantStatus(t, err, codes.ResourceExhausted, "in use")
	if detail[*errdetails.RetryInfo](err) == nil {
		t.Error("no RetryInfo")
	}
	if r := post(t, d, asJSON(bulky(20_000))); r.code != http.StatusTooManyRequests || r.header.Get("Retry-After") != "1" {
		t.Errorf("got %d %v", r.code, r.header)
	}
	wantMetric(t, d, refused("overloaded"), 3)
	for _, s := range streams {
		wantStreamCommit(t, s, &pb.ArbitrateStreamRequest{Decide: []string{"q"}, Branches: vote("yes", "yes", "yes", "yes").Branches})
	}

	closeStreams()
	wantMetric(t, d, "arbiter_memory_reserved_bytes", 0)
	wantCommit(t, c)
}

func TestStreamsAreCappedOverAllConnections(t *testing.T) {
	t.Parallel()
	d := daemontest.Start(t, "--max-streams=2")
	c := client(t, d)
	first := openStream(t, c)
	openStream(t, client(t, d))
	_, err := exchange(must(c.ArbitrateStream(deadline(t))), askAgain)
	wantStatus(t, err, codes.ResourceExhausted, "--max-streams")
	wantCommit(t, c)
	check(t, first.CloseSend())
	_, _ = first.Recv()
	openStream(t, c)
}

func TestHealthWatchesAreCappedApartFromTheAPI(t *testing.T) {
	t.Parallel()
	conn := daemontest.Start(t, "--max-connections=1").Dial(t)
	watch := func(ctx context.Context) error {
		_, err := must(healthpb.NewHealthClient(conn).Watch(ctx, &healthpb.HealthCheckRequest{})).Recv()
		return err
	}
	ctx, cancel := context.WithCancel(deadline(t))
	defer cancel()
	check(t, watch(ctx))
	check(t, watch(ctx))
	wantStatus(t, watch(ctx), codes.ResourceExhausted, "health")
	openStream(t, pb.NewArbiterServiceClient(conn))
	cancel()
	eventually(t, "room for a watch", func() bool { return watch(deadline(t)) == nil })
}

func TestIdleStreamsEnd(t *testing.T) {
	t.Parallel()
	d := daemontest.Start(t, "--stream-idle-timeout=200ms")
	_, err := must(client(t, d).ArbitrateStream(deadline(t))).Recv()
	wantStatus(t, err, codes.Unavailable, "idle")
	wantMetric(t, d, refused("idle"), 1)
	wantMetric(t, d, "arbiter_open_streams", 0)
}

func TestClientsThatStopInMidMessageAreCutOff(t *testing.T) {
	t.Parallel()
	d := daemontest.Start(t, withHTTP, "--transfer-timeout=500ms")
	for _, method := range []string{callMethod, streamMethod} {
		body, _ := stalled(t, frame(0, make([]byte, 100))[:50])
		wantStatus(t, rawRPC(t, d, method, body), codes.DeadlineExceeded, "--transfer-timeout")
	}
	body, _ := stalled(t, []byte(`{"merge_node":`))
	wantStatus(t, do(t, &http.Transport{}, newPOST(t, "http://"+d.HTTPAddr+callMethod, body, nil)).err(), codes.DeadlineExceeded, "--transfer-timeout")
	wantMetric(t, d, refused("slow_client"), 3)
	wantMetric(t, d, "arbiter_memory_reserved_bytes", 0)
}

func TestAnnouncingALargeMessageReservesLittle(t *testing.T) {
	t.Parallel()
	d := daemontest.Start(t)
	body, finish := stalled(t, []byte{0, 0, 0xff, 0, 0})
	done := make(chan error)
	go func() { done <- rawRPC(t, d, callMethod, body) }()
	wantMetric(t, d, "arbiter_memory_reserved_bytes", (80+128)<<10)
	finish(nil)
	wantStatus(t, <-done, codes.InvalidArgument, "cut short")
}

func TestClientsThatNeverReadAreCutOff(t *testing.T) {
	t.Parallel()
	smallWindow := grpc.WithStaticStreamWindowSize(64 << 10)
	for name, neglect := range map[string]func(*testing.T, *grpc.ClientConn){
		"one large response": func(t *testing.T, conn *grpc.ClientConn) {
			s := must(conn.NewStream(deadline(t), &grpc.StreamDesc{}, callMethod))
			check(t, s.SendMsg(bulky(200_000)))
		},
		"many small responses": func(t *testing.T, conn *grpc.ClientConn) {
			s := openStream(t, pb.NewArbiterServiceClient(conn))
			for s.Send(askAgain) == nil {
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			d := daemontest.Start(t, "--transfer-timeout=2s")
			bystander := openStream(t, client(t, d))
			neglect(t, d.Dial(t, smallWindow))
			wantMetric(t, d, refused("slow_client"), 1)
			wantStreamCommit(t, bystander, askAgain)
			check(t, bystander.CloseSend())
			wantMetric(t, d, "arbiter_memory_reserved_bytes", 0)
		})
	}
}

func TestAnUnreadResponseIsOnTheBudgetUntilItIsCancelled(t *testing.T) {
	t.Parallel()
	d := daemontest.Start(t, "--transfer-timeout=1h")
	ctx, cancel := context.WithCancel(deadline(t))
	defer cancel()
	s := must(d.Dial(t, grpc.WithStaticStreamWindowSize(64<<10)).NewStream(ctx, &grpc.StreamDesc{}, callMethod))
	check(t, s.SendMsg(bulky(200_000)))
	must(s.Header())
	if reserved := must(d.Scrape())["arbiter_memory_reserved_bytes"]; reserved < 200_000 || reserved > 250_000 {
		t.Errorf("%v bytes are reserved; want about the response's size", reserved)
	}
	cancel()
	wantMetric(t, d, "arbiter_memory_reserved_bytes", 0)
}

func TestAgedConnectionsAreRetiredButTheirStreamsGoOn(t *testing.T) {
	t.Parallel()
	d := daemontest.Start(t, "--max-connection-age=1s")
	conn := d.Dial(t)
	c := pb.NewArbiterServiceClient(conn)
	s := openStream(t, c)
	if !conn.WaitForStateChange(deadline(t), connectivity.Ready) {
		t.Fatal("the connection was never retired")
	}
	wantCommit(t, c)
	wantStreamCommit(t, s, askAgain)
}
