package main_test

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"

	"github.com/merge-arbiter/arbiterd/internal/arbiter"
	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
	"github.com/merge-arbiter/arbiterd/test/daemontest"
)

const reservedBytes = "arbiter_memory_reserved_bytes"

func TestReplacedSummariesGiveTheirMemoryBack(t *testing.T) {
	t.Parallel()
	d := daemontest.Start(t, "--memory-budget=8MiB")
	s := must(client(t, d).ArbitrateStream(deadline(t)))
	for i := range 200 {
		summary := &pb.Summary{Value: fmt.Sprint(i, strings.Repeat("x", 100_000)), Replicas: 3, Support: 3}
		_, err := exchange(s, &pb.ArbitrateStreamRequest{Nodes: []*pb.Node{
			{Id: "a", ValueMatch: pb.ValueMatch_VALUE_MATCH_TEXT, Outcome: &pb.Node_Summary{Summary: summary}},
		}})
		check(t, err)
	}
	check(t, s.CloseSend())
	wantMetric(t, d, reservedBytes, 0)
}

// JSON spells a control character in six bytes, and a record holds a value once for each place where it stands.
func TestALogRecordFarLargerThanItsEvidenceIsOnTheBudget(t *testing.T) {
	t.Parallel()
	req := vote(strings.Repeat("\x01", 3<<20))
	req.Policy = &pb.Policy{MaxFaults: new(uint32(0))}
	anySize := grpc.MaxCallRecvMsgSize(32 << 20)

	small := daemontest.Start(t, "--memory-budget=48MiB", "--decision-log", filepath.Join(t.TempDir(), "log"))
	_, err := client(t, small).Arbitrate(deadline(t), req, anySize)
	wantStatus(t, err, codes.ResourceExhausted, "memory")
	wantMetric(t, small, reservedBytes, 0)

	ample := daemontest.Start(t, "--memory-budget=128MiB", "--decision-log", filepath.Join(t.TempDir(), "log"))
	must(client(t, ample).Arbitrate(deadline(t), req, anySize))
	wantMetric(t, ample, reservedBytes, 0)
	wantPeakBelow(t, small, 48+32)
	wantPeakBelow(t, ample, 128)
}

func TestJSONWithRepeatedKeysStaysWithinTheBudget(t *testing.T) {
	t.Parallel()
	d := daemontest.Start(t, withHTTP, "--memory-budget=64MiB")
	var keys strings.Builder
	for i := 0; keys.Len() < 7e6; i++ {
		fmt.Fprintf(&keys, `"%x":0,`, i%600_000)
	}
	req := vote(`{`+keys.String()+`"a":0}`, "{}")
	req.Nodes[0].ValueMatch = pb.ValueMatch_VALUE_MATCH_JSON
	must(client(t, d).Arbitrate(deadline(t), req, grpc.MaxCallRecvMsgSize(32<<20)))
	wantInvalid(t, post(t, d, []byte(`{`+strings.Repeat(`"nodes":[],`, 600_000)+`"explain":true}`)).err(), "nodes")
	wantMetric(t, d, reservedBytes, 0)
	wantPeakBelow(t, d, 64+48)
}

func TestACallerThatHangsUpGivesItsMemoryBackAtOnce(t *testing.T) {
	t.Parallel()
	// A log that takes nothing keeps each call at work for as long as the test needs.
	pipe := filepath.Join(t.TempDir(), "pipe")
	check(t, exec.Command("mkfifo", pipe).Run())
	d := daemontest.Start(t, withHTTP, "--decision-log", pipe, "--decision-log-queue-bytes=1")
	c := client(t, d)
	wantCommit(t, c)
	for way, send := range map[string]func(context.Context){
		"call": func(ctx context.Context) { _, _ = c.Arbitrate(ctx, bulky(100_000)) },
		"stream": func(ctx context.Context) {
			_, _ = exchange(must(c.ArbitrateStream(ctx)), arbiter.AsMessage(bulky(100_000)))
		},
		"HTTP": func(ctx context.Context) {
			req := newPOST(t, "http://"+d.HTTPAddr+callMethod, bytes.NewReader(asJSON(bulky(100_000))), nil)
			if resp, err := new(http.Transport).RoundTrip(req.WithContext(ctx)); err == nil {
				resp.Body.Close()
			}
		},
	} {
		ctx, hangUp := context.WithCancel(deadline(t))
		go send(ctx)
		eventually(t, "the "+way+" to be decoded", func() bool { return must(d.Scrape())[reservedBytes] > 1e6 })
		hangUp()
		eventually(t, "the "+way+" to end", func() bool { return must(d.Scrape())[reservedBytes] < 10_000 })
	}
	wantMetric(t, d, `arbiter_decisions_total{verdict="commit",workflow="none"}`, 1)
}

func TestSmallMessagesCannotBuildAnIndexPastTheBudget(t *testing.T) {
	t.Parallel()
	// It is too small to wait for a turn, and its index takes some forty times its size.
	req, reader, writer := unanimous(), &pb.Ledger{}, &pb.Ledger{}
	req.Branches[0].Ledger, req.Branches[1].Ledger = reader, writer
	for i := range 250 {
		reader.Reads = append(reader.Reads, &pb.Read{Key: strings.Repeat("a", i), Prefix: true, Sequence: 1})
		writer.Writes = append(writer.Writes, &pb.Write{Key: fmt.Sprint(strings.Repeat("a", 250), i), Sequence: 2})
	}
	must(client(t, daemontest.Start(t, "--memory-budget=8MiB")).Arbitrate(deadline(t), req))

	d := daemontest.Start(t, "--memory-budget=5MiB")
	_, err := client(t, d).Arbitrate(deadline(t), req)
	wantStatus(t, err, codes.ResourceExhausted, "--memory-budget")
	_, err = exchange(must(client(t, d).ArbitrateStream(deadline(t))), arbiter.AsMessage(req))
	wantStatus(t, err, codes.ResourceExhausted, "--memory-budget")
	wantMetric(t, d, reservedBytes, 0)
}
