package main_test

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"path"
	"slices"
	"strings"
	"sync"
	"testing"

	collectorpb "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/proto"

	"github.com/merge-arbiter/arbiterd/internal/arbiter"
	"github.com/merge-arbiter/arbiterd/test/daemontest"
)

const (
	callersTrace = "4bf92f3577b34da6a3ce929d0e0e4736"
	callersSpan  = "00f067aa0ba902b7"
	traceparent  = "00-" + callersTrace + "-" + callersSpan + "-01"
)

// collector takes spans over both of OTLP's protocols.
type collector struct {
	collectorpb.UnimplementedTraceServiceServer
	url string

	mu    sync.Mutex
	spans []*tracepb.Span
}

func (c *collector) Export(_ context.Context, req *collectorpb.ExportTraceServiceRequest) (*collectorpb.ExportTraceServiceResponse, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, resource := range req.ResourceSpans {
		for _, scope := range resource.ScopeSpans {
			c.spans = append(c.spans, scope.Spans...)
		}
	}
	return &collectorpb.ExportTraceServiceResponse{}, nil
}

func (c *collector) received() []*tracepb.Span {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.spans
}

func startCollector(t *testing.T) *collector {
	c, rpc, routes := &collector{}, grpc.NewServer(), http.NewServeMux()
	collectorpb.RegisterTraceServiceServer(rpc, c)
	routes.Handle("/", rpc)
	routes.HandleFunc("POST /v1/traces", func(_ http.ResponseWriter, r *http.Request) {
		req := &collectorpb.ExportTraceServiceRequest{}
		must(c.Export(r.Context(), must(req, proto.Unmarshal(must(io.ReadAll(r.Body)), req))))
	})
	server := httptest.NewUnstartedServer(routes)
	server.Config.Protocols = &http.Protocols{}
	server.Config.Protocols.SetHTTP1(true)
	server.Config.Protocols.SetUnencryptedHTTP2(true)
	server.Start()
	t.Cleanup(server.Close)
	c.url = server.URL
	return c
}

func startWithVariables(t *testing.T, variables ...string) *daemontest.Daemon {
	cmd := exec.Command(daemontest.Binary(t), withHTTP)
	cmd.Env = variables
	d := must(daemontest.Launch(cmd))
	t.Cleanup(d.Kill)
	return d
}

func describe(span *tracepb.Span) string {
	attributes := map[string]string{}
	for _, attribute := range span.Attributes {
		attributes[attribute.Key] = attribute.Value.GetStringValue()
		for _, value := range attribute.Value.GetArrayValue().GetValues() {
			attributes[attribute.Key] += value.GetStringValue() + ";"
		}
	}
	return strings.Join(strings.Fields(fmt.Sprintf("%s %x %x %s %s %s %s %s", path.Base(span.Name), span.TraceId, span.ParentSpanId, attributes["arbiter.workflow"],
		attributes["arbiter.run_id"], attributes["arbiter.verdict"], attributes["arbiter.findings"], span.Status.GetMessage())), " ")
}

func TestSpansJoinTheCallersTraceWithTheVerdictAndFindings(t *testing.T) {
	t.Parallel()
	for _, protocol := range []string{"http/protobuf", "grpc"} {
		spans := startCollector(t)
		d := startWithVariables(t, "OTEL_EXPORTER_OTLP_ENDPOINT="+spans.url, "OTEL_EXPORTER_OTLP_PROTOCOL="+protocol)
		c, ctx := client(t, d), metadata.AppendToOutgoingContext(deadline(t), "traceparent", traceparent)
		req := inWorkflow("refunds", vote("s3cret", "s3cret"))
		req.RunId = "run-7"
		must(c.Arbitrate(ctx, req))
		post(t, d, asJSON(req), "Traceparent", traceparent)
		s := must(c.ArbitrateStream(ctx))
		must(exchange(s, arbiter.AsMessage(req)))
		wantStreamCommit(t, s, arbiter.AsMessage(vote("s3cret", "s3cret", "s3cret")))
		post(t, d, []byte(`{"nodes": "s3cret"}`), "Traceparent", traceparent)
		check(t, d.Stop())

		const child = " " + callersTrace + " " + callersSpan + " "
		want := []string{
			"Arbitrate" + child + "refunds run-7 provisional under_replicated;",
			"Arbitrate" + child + "refunds run-7 provisional under_replicated;",
			"ArbitrateStream" + child + "refunds run-7 provisional under_replicated;",
			"ArbitrateStream" + child + "refunds run-7 commit",
			"Arbitrate" + child + "invalid",
		}
		var got []string
		for _, span := range spans.received() {
			got = append(got, describe(span))
			if strings.Contains(span.String(), "s3cret") {
				t.Errorf("a value is in %v", span)
			}
		}
		if !slices.Equal(got, want) {
			t.Errorf("%s: got\n%s\nwant\n%s", protocol, strings.Join(got, "\n"), strings.Join(want, "\n"))
		}
	}
}

func TestTheStandardVariablesSwitchTracingOff(t *testing.T) {
	t.Parallel()
	spans := startCollector(t)
	for _, off := range []string{"OTEL_SDK_DISABLED=TRUE", "OTEL_TRACES_EXPORTER=none", "OTEL_TRACES_SAMPLER=always_off"} {
		d := startWithVariables(t, "OTEL_EXPORTER_OTLP_ENDPOINT="+spans.url, off)
		wantCommit(t, client(t, d))
		check(t, d.Stop())
		if got := spans.received(); len(got) > 0 {
			t.Fatalf("%s: got %v", off, got)
		}
	}
}

func TestACollectorThatHangsHoldsUpNeitherCallsNorTheShutdown(t *testing.T) {
	t.Parallel()
	silent := must(net.Listen("tcp", "127.0.0.1:0"))
	defer silent.Close()
	d := startWithVariables(t, "OTEL_EXPORTER_OTLP_ENDPOINT=http://"+silent.Addr().String(), "OTEL_EXPORTER_OTLP_TIMEOUT=600000", "ARBITERD_SHUTDOWN_GRACE=10m")
	wantCommit(t, client(t, d))
	check(t, d.Stop())
	waitForLog(t, d, "tracing failed")
}
