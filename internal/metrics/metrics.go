// Package metrics holds the daemon's Prometheus collectors. Every series that a decision
// touches is looked up once, ahead of time.
package metrics

import (
	"runtime"

	grpcprom "github.com/grpc-ecosystem/go-grpc-middleware/providers/prometheus"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/merge-arbiter/arbiterd/internal/buildinfo"
	"github.com/merge-arbiter/arbiterd/internal/memory"
)

// Reason says why the daemon refused a call or ended a stream.
type Reason string

// The values of the reason label.
const (
	Invalid         Reason = "invalid"
	TooLarge        Reason = "too_large"
	Overloaded      Reason = "overloaded"
	TooManyStreams  Reason = "too_many_streams"
	Unauthenticated Reason = "unauthenticated"
	Forbidden       Reason = "forbidden"
	Idle            Reason = "idle"
	SlowClient      Reason = "slow_client"
	ShuttingDown    Reason = "shutting_down"
	Internal        Reason = "internal"
)

var reasons = []Reason{Invalid, TooLarge, Overloaded, TooManyStreams, Unauthenticated, Forbidden, Idle, SlowClient, ShuttingDown, Internal}

// Metrics is safe for concurrent use.
type Metrics struct {
	*Decisions
	Registry *prometheus.Registry
	GRPC     *grpcprom.ServerMetrics

	OpenStreams       prometheus.Gauge
	EvidenceBytes     prometheus.Gauge
	HandshakeFailures prometheus.Counter
	IdleClosed        prometheus.Counter
	DecisionLogDrops  prometheus.Counter
	DecisionLogErrors prometheus.Counter

	TLSReloads, TokenReloads, ReviewTokenReloads, ConfigReloads Reloads

	refused *prometheus.CounterVec
}

// New registers every collector.
func New(workflows Workflows, budget *memory.Budget) *Metrics {
	registry := prometheus.NewRegistry()
	r := registrar{promauto.With(registry)}
	reloads := newReloads(r)
	m := &Metrics{
		Decisions: newDecisions(r, workflows),
		Registry:  registry,
		GRPC:      grpcprom.NewServerMetrics(),

		OpenStreams:       r.gauge("arbiter_open_streams", "Open ArbitrateStream calls."),
		EvidenceBytes:     r.gauge("arbiter_evidence_bytes", "Encoded size of the evidence that open streams hold."),
		HandshakeFailures: r.counter("arbiter_tls_handshake_failures_total", "Connections to the API that failed their TLS handshake."),
		IdleClosed:        r.counter("arbiter_idle_connections_closed_total", "Idle connections that were closed to make room for new ones."),
		DecisionLogDrops:  r.counter("arbiter_decision_log_dropped_total", "Records that did not reach the decision log."),
		DecisionLogErrors: r.counter("arbiter_decision_log_errors_total", "Failures to write or reopen the decision log."),

		TLSReloads: reloads("tls"), TokenReloads: reloads("tokens"), ReviewTokenReloads: reloads("review_tokens"), ConfigReloads: reloads("config"),

		refused: r.counters("arbiter_refused_requests_total", "Calls refused and streams ended by the daemon.", "reason"),
	}
	for _, reason := range reasons {
		m.refused.WithLabelValues(string(reason))
	}
	r.gauge("arbiter_memory_budget_bytes", "Memory that calls and streams may hold.").Set(float64(budget.Size()))
	r.NewGaugeFunc(prometheus.GaugeOpts{Name: "arbiter_memory_reserved_bytes", Help: "The part of the memory budget in use."},
		func() float64 { return float64(budget.Reserved()) })
	r.NewGauge(prometheus.GaugeOpts{
		Name: "arbiter_build_info", Help: "Always 1; the labels name the build.",
		ConstLabels: prometheus.Labels{"version": buildinfo.Version, "goversion": runtime.Version()},
	}).Set(1)
	registry.MustRegister(m.GRPC, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return m
}

// Refused counts a refusal.
func (m *Metrics) Refused(reason Reason) { m.refused.WithLabelValues(string(reason)).Inc() }

type registrar struct{ promauto.Factory }

func (r registrar) gauge(name, help string) prometheus.Gauge {
	return r.NewGauge(prometheus.GaugeOpts{Name: name, Help: help})
}

func (r registrar) counter(name, help string) prometheus.Counter {
	return r.NewCounter(prometheus.CounterOpts{Name: name, Help: help})
}

func (r registrar) counters(name, help string, labels ...string) *prometheus.CounterVec {
	return r.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
}

func (r registrar) histogram(name, help string, buckets ...float64) prometheus.Histogram {
	return r.NewHistogram(prometheus.HistogramOpts{Name: name, Help: help, Buckets: buckets})
}
