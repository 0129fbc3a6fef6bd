package main_test

import (
	"testing"

	healthpb "google.golang.org/grpc/health/grpc_health_v1"

	"github.com/merge-arbiter/arbiterd/internal/daemontest"
)

func TestStartsWithNoSettingsAndStopsCleanly(t *testing.T) {
	d := daemontest.Start(t)
	got, err := healthpb.NewHealthClient(d.Dial(t)).Check(t.Context(), &healthpb.HealthCheckRequest{})
	if got.GetStatus() != healthpb.HealthCheckResponse_SERVING {
		t.Fatalf("health = %v, %v", got, err)
	}
	if err := d.Stop(); err != nil {
		t.Fatal(err)
	}
}
