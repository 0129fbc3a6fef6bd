// Package tracing exports spans over OTLP, as the standard OTEL_* variables ask.
package tracing

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strings"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"

	"github.com/merge-arbiter/arbiterd/internal/buildinfo"
)

// Start returns a provider that the caller must shut down, or nil if no variable asks for traces.
func Start(ctx context.Context) (*sdktrace.TracerProvider, error) {
	exporter, err := newExporter(ctx)
	if exporter == nil || err != nil {
		return nil, err
	}
	service, err := resource.New(ctx,
		resource.WithAttributes(attribute.String("service.name", "arbiterd"), attribute.String("service.version", buildinfo.Version)),
		resource.WithTelemetrySDK(), resource.WithFromEnv())
	if err != nil {
		return nil, fmt.Errorf("OTEL_RESOURCE_ATTRIBUTES: %w", err)
	}
	return sdktrace.NewTracerProvider(sdktrace.WithBatcher(exporter), sdktrace.WithResource(service)), nil
}

// newExporter reads the variables that choose an exporter. The SDK reads all the others.
func newExporter(ctx context.Context) (sdktrace.SpanExporter, error) {
	kind, endpoint := setting("OTEL_TRACES_EXPORTER"), otlpSetting("ENDPOINT")
	if setting("OTEL_SDK_DISABLED") == "true" || kind == "none" || kind == "" && endpoint == "" {
		return nil, nil
	}
	if kind != "" && kind != "otlp" {
		return nil, fmt.Errorf("OTEL_TRACES_EXPORTER: %q is neither otlp nor none", kind)
	}
	switch protocol := otlpSetting("PROTOCOL"); protocol {
	case "", "http/protobuf":
		return otlptracehttp.New(ctx)
	case "grpc":
		return otlptracegrpc.New(ctx)
	default:
		return nil, fmt.Errorf("OTEL_EXPORTER_OTLP_PROTOCOL: %q is neither http/protobuf nor grpc", protocol)
	}
}

func otlpSetting(name string) string {
	return cmp.Or(setting("OTEL_EXPORTER_OTLP_TRACES_"+name), setting("OTEL_EXPORTER_OTLP_"+name))
}

func setting(name string) string { return strings.ToLower(strings.TrimSpace(os.Getenv(name))) }
