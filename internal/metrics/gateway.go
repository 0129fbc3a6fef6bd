package metrics

import (
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

// Outcome says how a turn through the gateway ended.
type Outcome string

// The values of the outcome label. docs/gateway-reference.md describes each.
const (
	Passed          Outcome = "passed"
	Committed       Outcome = "committed"
	ReadFirst       Outcome = "read_first"
	Held            Outcome = "held"
	Repeated        Outcome = "repeated"
	Unanswered      Outcome = "unanswered"
	UpstreamFailed  Outcome = "upstream_error"
	TurnRefused     Outcome = "refused"
	Abandoned       Outcome = "abandoned"
	ShadowCommitted Outcome = "shadow_committed"
	ShadowReplaced  Outcome = "shadow_replaced"
	ShadowHeld      Outcome = "shadow_held"
	ShadowSkipped   Outcome = "shadow_skipped"
)

// HoldReason says why a turn was held.
type HoldReason string

// The values of the reason label of held turns.
const (
	UnvouchedTarget HoldReason = "unvouched_target"
	NoAgreement     HoldReason = "no_agreement"
	Declined        HoldReason = "declined"
	Rule            HoldReason = "rule"
	CopiedSamples   HoldReason = "copied_samples"
	UnusableReplies HoldReason = "unusable_replies"
	TextAlreadySent HoldReason = "text_already_sent"
	ForeignState    HoldReason = "foreign_state"
	Unsettled       HoldReason = "unsettled"
)

// UpstreamCause says why a call to a model failed.
type UpstreamCause string

// The values of the cause label.
const (
	Unreachable UpstreamCause = "connection"
	TimedOut    UpstreamCause = "timeout"
	RateLimited UpstreamCause = "rate_limited"
	ClientError UpstreamCause = "client_error"
	ServerError UpstreamCause = "server_error"
	Redirected  UpstreamCause = "redirect"
	Unreadable  UpstreamCause = "unreadable"
	TooLong     UpstreamCause = "too_large"
)

// SampleKind tells the agent's own call from those that the gateway adds.
type SampleKind string

// The values of the sample label.
const (
	FirstSample   SampleKind = "first"
	FurtherSample SampleKind = "further"
)

var (
	outcomes = []Outcome{
		Passed, Committed, ReadFirst, Held, Repeated, Unanswered, UpstreamFailed, TurnRefused, Abandoned, ShadowCommitted, ShadowReplaced, ShadowHeld, ShadowSkipped,
	}
	upstreamCauses = []UpstreamCause{Unreachable, TimedOut, RateLimited, ClientError, ServerError, Redirected, Unreadable, TooLong}
)

// maxToolLabels bounds the values of the tool label in each workflow. Later ones become "other".
const maxToolLabels = 100

// Gateway counts the gateway's turns. It is safe for concurrent use.
type Gateway struct {
	OpenTurns prometheus.Gauge

	turns, held, extraCalls, extraTokens, upstreamErrors *prometheus.CounterVec
	addedLatency                                         *prometheus.HistogramVec

	mu        sync.Mutex
	workflows map[string]*GatewayWorkflow
}

// GatewayWorkflow is one workflow's series.
type GatewayWorkflow struct {
	ExtraCalls, ExtraTokens prometheus.Counter
	AddedLatency            prometheus.Observer

	gateway *Gateway
	name    string
	turns   map[Outcome]prometheus.Counter
	tools   map[string]bool // guarded by the gateway's mutex
}

// NewGateway registers the gateway's collectors.
func NewGateway(registry prometheus.Registerer) *Gateway {
	r := registrar{promauto.With(registry)}
	return &Gateway{
		OpenTurns:      r.gauge("arbiter_gateway_open_turns", "Requests that the gateway is answering."),
		turns:          r.counters("arbiter_gateway_turns_total", "Turns, by how they ended.", "workflow", "outcome"),
		held:           r.counters("arbiter_gateway_held_turns_total", "Turns that were held or, in shadow mode, would have been.", "workflow", "reason", "tool", "on_hold"),
		extraCalls:     r.counters("arbiter_gateway_extra_model_calls_total", "Model calls beyond the agent's own.", "workflow"),
		extraTokens:    r.counters("arbiter_gateway_extra_tokens_total", "Tokens of those calls, but for the ones that were cancelled.", "workflow"),
		upstreamErrors: r.counters("arbiter_gateway_upstream_errors_total", "Model calls that gave no reply that could be read.", "workflow", "sample", "cause"),
		addedLatency: r.NewHistogramVec(prometheus.HistogramOpts{
			Name: "arbiter_gateway_added_latency_seconds", Help: "Time from the end of a voted turn's first reply to its verdict.",
			Buckets: []float64{0.05, 0.1, 0.25, 0.5, 1, 2, 4, 8, 15, 30, 60, 120, 300},
		}, []string{"workflow"}),
		workflows: map[string]*GatewayWorkflow{},
	}
}

// Workflow returns a workflow's series, and starts them at zero if they are new. The name must come from the operator.
func (g *Gateway) Workflow(name string) *GatewayWorkflow {
	g.mu.Lock()
	defer g.mu.Unlock()
	if w := g.workflows[name]; w != nil {
		return w
	}
	w := &GatewayWorkflow{
		ExtraCalls: g.extraCalls.WithLabelValues(name), ExtraTokens: g.extraTokens.WithLabelValues(name),
		AddedLatency: g.addedLatency.WithLabelValues(name),
		gateway:      g, name: name, turns: map[Outcome]prometheus.Counter{}, tools: map[string]bool{},
	}
	for _, outcome := range outcomes {
		w.turns[outcome] = g.turns.WithLabelValues(name, string(outcome))
	}
	for _, cause := range upstreamCauses {
		g.upstreamErrors.WithLabelValues(name, string(FirstSample), string(cause))
		g.upstreamErrors.WithLabelValues(name, string(FurtherSample), string(cause))
	}
	g.workflows[name] = w
	return w
}

// Turn counts a turn.
func (w *GatewayWorkflow) Turn(outcome Outcome) { w.turns[outcome].Inc() }

// Held counts a hold.
func (w *GatewayWorkflow) Held(reason HoldReason, tool, onHold string) {
	w.gateway.mu.Lock()
	if !w.tools[tool] && len(w.tools) >= maxToolLabels {
		tool = "other"
	}
	w.tools[tool] = true
	w.gateway.mu.Unlock()
	w.gateway.held.WithLabelValues(w.name, string(reason), tool, onHold).Inc()
}

// UpstreamError counts a model call that failed.
func (w *GatewayWorkflow) UpstreamError(sample SampleKind, cause UpstreamCause) {
	w.gateway.upstreamErrors.WithLabelValues(w.name, string(sample), string(cause)).Inc()
}
