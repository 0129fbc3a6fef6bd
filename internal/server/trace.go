package server

import (
	"context"
	"strings"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"
	"go.opentelemetry.io/otel/trace/noop"
	"go.uber.org/zap"
	"google.golang.org/grpc/metadata"

	"github.com/merge-arbiter/arbiterd/internal/input/enum"
	"github.com/merge-arbiter/arbiterd/internal/server/tracing"
	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

func (s *server) startTracing() (err error) {
	otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) { s.log.Warn("tracing failed", zap.Error(err)) }))
	if s.traces, err = tracing.Start(context.Background()); s.traces != nil {
		s.tracer = s.traces.Tracer("github.com/merge-arbiter/arbiterd")
	}
	return err
}

// stopTracing sends the last spans. A collector that is down delays the exit by stallPatience at most.
func (s *server) stopTracing(ctx context.Context) {
	if s.traces == nil {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, stallPatience)
	defer cancel()
	if err := s.traces.Shutdown(ctx); err != nil {
		otel.Handle(err)
	}
}

// withCallersTrace joins the trace that the request's W3C headers name. Logs show its id even with tracing off.
func withCallersTrace(ctx context.Context) context.Context {
	parent := metadata.ValueFromIncomingContext(ctx, "traceparent")
	if len(parent) != 1 {
		return ctx
	}
	return propagation.TraceContext{}.Extract(ctx, propagation.MapCarrier{
		"traceparent": parent[0],
		"tracestate":  strings.Join(metadata.ValueFromIncomingContext(ctx, "tracestate"), ","),
	})
}

func traceID(ctx context.Context) string {
	if span := trace.SpanContextFromContext(ctx); span.HasTraceID() {
		return span.TraceID().String()
	}
	return ""
}

// startSpan begins the span of a call, a stream's message or a turn.
func (s *server) startSpan(ctx context.Context, method string) (context.Context, trace.Span) {
	if s.tracer == nil {
		return ctx, noop.Span{}
	}
	return s.tracer.Start(ctx, strings.TrimPrefix(method, "/"), trace.WithSpanKind(trace.SpanKindServer))
}

// endSpan gives an error's reason and not its message, which can quote a value. No verdict is an error.
func endSpan(span trace.Span, err error) {
	if err != nil && span.IsRecording() {
		reason := "interrupted"
		if r := asRefusal(err); r != nil {
			reason = string(r.reason)
		}
		span.SetStatus(codes.Error, reason)
		span.SetAttributes(attribute.String("error.type", reason))
	}
	span.End()
}

// describeSpan puts the last decision, which is the furthest downstream, on the span. If there are more, each is an event.
func describeSpan(span trace.Span, from origin, decisions []*pb.Decision) {
	if !span.IsRecording() {
		return
	}
	span.SetAttributes(from.attributes()...)
	if len(decisions) > 0 {
		span.SetAttributes(decisionAttributes(decisions[len(decisions)-1])...)
	}
	if len(decisions) > 1 {
		for _, decision := range decisions[:min(len(decisions), maxSpanEvents)] {
			span.AddEvent("decision", trace.WithAttributes(decisionAttributes(decision)...))
		}
	}
}

// maxSpanEvents is as many as the SDK keeps by default.
const maxSpanEvents = 128

// attributes copies its strings, as decisionAttributes does. A span waits for its collector, and must not keep a request alive.
func (o origin) attributes() (attributes []attribute.KeyValue) {
	for key, value := range map[string]string{"arbiter.workflow": o.workflow, "arbiter.run_id": o.runID, "arbiter.caller": o.caller} {
		if value != "" {
			attributes = append(attributes, attribute.String(key, strings.Clone(value)))
		}
	}
	return attributes
}

func decisionAttributes(decision *pb.Decision) []attribute.KeyValue {
	return []attribute.KeyValue{
		attribute.String("arbiter.decision_id", decision.DecisionId),
		attribute.String("arbiter.node", strings.Clone(decision.NodeId)),
		attribute.String("arbiter.verdict", enum.Name(decision.Verdict)),
		attribute.StringSlice("arbiter.findings", findingNames(decision)),
		attribute.StringSlice("arbiter.contamination", contaminationNames(decision)),
	}
}
