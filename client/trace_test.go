package client_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"

	"github.com/merge-arbiter/arbiterd/client"
	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
	"github.com/merge-arbiter/arbiterd/test/daemontest"
)

func TestRunKeepsItsIDAndTraceAcrossStreams(t *testing.T) {
	const traceparent = "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01"
	type spanKey struct{}
	var seen []string
	address, tap := socket(t), &wire{}
	options := tap.options()
	options.DialOptions = append(options.DialOptions, grpc.WithChainStreamInterceptor(
		func(ctx ctx, desc *grpc.StreamDesc, conn *grpc.ClientConn, method string, open grpc.Streamer, opts ...grpc.CallOption) (grpc.ClientStream, error) {
			stream, err := open(ctx, desc, conn, method, opts...)
			if outgoing, _ := metadata.FromOutgoingContext(ctx); err == nil {
				seen = append(seen, fmt.Sprint(ctx.Value(spanKey{}), outgoing.Get("traceparent")))
			}
			return stream, err
		}))
	daemon := daemontest.Start(t, "--listen="+address)
	run := runOn(t, connect(t, address, options), client.RunOptions{ID: "ticket-7"})

	traced, cancel := context.WithCancel(metadata.AppendToOutgoingContext(context.WithValue(t.Context(), spanKey{}, "span"), "traceparent", traceparent))
	_, err := client.Voted(run, textStep{Name: "q", Do: says("a")}).Commit(traced)
	want(t, "error", err, nil)
	cancel()
	commits(t, client.Voted(run, textStep{Name: "q", Do: says("a")}), "a")
	want(t, "streams after the first caller has gone", len(seen), 1)

	restart(t, daemon)
	_, err = client.Voted(run, textStep{Name: "q", Do: says("a")}).Commit(context.WithoutCancel(traced))
	want(t, "error after the restart", err, nil)
	want(t, "the first stream", seen[0], "span["+traceparent+"]")
	want(t, "the stream after the restart", seen[1], seen[0])
	want(t, "run id", tap.sent().GetRunId(), "ticket-7")
}

func TestTheDaemonLogsARunsIDAndTrace(t *testing.T) {
	const trace = "4bf92f3577b34da6a3ce929d0e0e4736"
	daemon := daemontest.Start(t)
	run := runOn(t, connect(t, daemon.Addr, client.Options{}), client.RunOptions{ID: "ticket-7"})
	traced := metadata.AppendToOutgoingContext(t.Context(), "traceparent", "00-"+trace+"-00f067aa0ba902b7-01")
	_, err := client.Voted(run, textStep{Name: "q", Budget: 3, Do: noise}).Commit(traced)
	wantErr(t, err, client.ErrBudget)
	run.Close()
	want(t, "stopping", daemon.Stop(), nil)
	for _, field := range []string{`"run_id":"ticket-7"`, `"trace_id":"` + trace + `"`} {
		want(t, field, strings.Contains(daemon.Logs(), field), true)
	}
}

func TestVotesAndAsksNameTheirRun(t *testing.T) {
	tap, voted := &wire{}, ""
	options := tap.options()
	options.DialOptions = append(options.DialOptions, grpc.WithUnaryInterceptor(
		func(ctx ctx, method string, request, response any, conn *grpc.ClientConn, call grpc.UnaryInvoker, opts ...grpc.CallOption) error {
			voted = request.(*pb.ArbitrateRequest).GetRunId()
			return call(ctx, method, request, response, conn, opts...)
		}))
	c := connect(t, daemontest.Start(t).Addr, options)
	named := client.WithRunID(t.Context(), "ticket-7")
	_, err := c.Vote(named, samples("a", "a", "a"), client.Rules{})
	want(t, "the vote's run", fmt.Sprint(voted, err), "ticket-7<nil>")
	_, err = c.Ask(named, client.Question{Models: []client.Model{saying("a")}})
	want(t, "the ask's run", fmt.Sprint(tap.sent().GetRunId(), err), "ticket-7<nil>")

	one, other := runOn(t, c, client.RunOptions{}), runOn(t, c, client.RunOptions{})
	want(t, "default ids differ", one.ID() != other.ID(), true)
	for _, id := range []string{"\xff", strings.Repeat("x", 257)} {
		_, err = c.Vote(client.WithRunID(t.Context(), id), samples("a"), client.Rules{})
		wantText(t, err, "256 bytes of UTF-8")
		wantText(t, fails(t, client.Voted(runOn(t, c, client.RunOptions{ID: id}), textStep{Name: "q", Do: says("a")})), "256 bytes of UTF-8")
	}
}
