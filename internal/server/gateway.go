package server

import (
	"cmp"
	"context"
	"maps"
	"net/http"

	"go.opentelemetry.io/otel/trace"
	"go.uber.org/zap"

	"github.com/merge-arbiter/arbiterd/internal/gateway"
	"github.com/merge-arbiter/arbiterd/internal/metrics"
	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

// gatewayServer serves the gateway on its own listener.
type gatewayServer struct {
	*http.Server
	gateway *gateway.Gateway
}

func (s *server) newGatewayServer() gatewayServer {
	handler := gateway.New(s.Gateway, gateway.Daemon{
		Admit:       s.admitTurn,
		Workflow:    s.gatewayWorkflow,
		OpenSession: s.openTurnSession,
		Recovered:   s.recovered,

		StartSpan: func(ctx context.Context, name, workflow, runID string) (context.Context, trace.Span) {
			ctx, span := s.startSpan(ctx, name)
			describeSpan(span, originOf(ctx, workflow, runID), nil)
			return ctx, span
		},
		DescribeDecision: func(span trace.Span, decision *pb.Decision) { span.SetAttributes(decisionAttributes(decision)...) },
		CallerFields: func(ctx context.Context) []zap.Field {
			return []zap.Field{optional("caller", grantOf(ctx).Name), optional("trace_id", traceID(ctx))}
		},

		Desk: s.desk, Draining: s.draining,
		Budget: s.budget, IDBytes: s.Limits.IDBytes, TransferTimeout: s.TransferTimeout,
		Metrics: s.gatewayMetrics, Log: s.log,
	})
	return gatewayServer{s.newHTTPServer(handler), handler}
}

// finish lets the open turns and then the shadow votes end, until ctx does. The turns that are left then get an error.
func (g gatewayServer) finish(ctx context.Context) {
	defer context.AfterFunc(ctx, g.gateway.Interrupt)()
	if g.Shutdown(ctx) != nil {
		// Shutdown polls ever more slowly, so it starts anew. The daemon exits without it if an agent does not read.
		_ = g.Shutdown(context.WithoutCancel(ctx))
	}
	g.gateway.Close()
}

func (s *server) gatewayWorkflow(name string) gateway.Workflow {
	w := s.workflow(name)
	maxBranches := s.Policy.MaxBranches
	if w.Policy != nil {
		maxBranches = cmp.Or(w.Policy.MaxBranches, maxBranches)
	}
	return gateway.Workflow{
		Gateway: w.Gateway, Entry: w.Name, Peers: w.gatewayPeers,
		Seats: w.rules.Terms(nil, &pb.Node{}).FewestSeats, MaxBranches: maxBranches,
	}
}

// listGateways starts the gateway's series at zero, so that an alert sees a workflow's first hold.
// It also tells each workflow how many others share the gateway with it.
func listGateways(counters *metrics.Gateway, listed workflows) {
	served := maps.Clone(listed)
	maps.DeleteFunc(served, func(_ string, w workflow) bool { return w.Gateway == nil })
	for name, w := range served {
		counters.Workflow(name)
		w.gatewayPeers = len(served) - 1
		listed[name] = w
	}
}
