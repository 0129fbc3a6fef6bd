package metrics

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

// Holds counts what becomes of held turns, and what the gateway's store forgets. It is safe for concurrent use.
type Holds struct {
	Answers, WaitsRefused, NotifyFailures, Forgotten *prometheus.CounterVec
	Waiting                                          *prometheus.GaugeVec
	StoreErrors                                      prometheus.Counter
}

// Backlog is a workflow's open holds.
type Backlog struct {
	Workflow, OnHold string
	Open             int
	Oldest           time.Duration
}

// NewHolds registers the collectors. Backlogs are read at each scrape, since other replicas change them too.
func NewHolds(registry prometheus.Registerer, backlogs func() []Backlog) *Holds {
	registry.MustRegister(backlogCollector(backlogs))
	r := registrar{promauto.With(registry)}
	return &Holds{
		Answers:        r.counters("arbiter_gateway_hold_answers_total", "Answers that people gave to holds.", "workflow", "answer"),
		WaitsRefused:   r.counters("arbiter_gateway_waits_refused_total", "Held turns that could not wait, as too many already did.", "workflow"),
		NotifyFailures: r.counters("arbiter_gateway_notify_failures_total", "Notices of new holds that did not reach their webhook.", "workflow"),
		Forgotten:      r.counters("arbiter_gateway_store_forgotten_total", "Entries that a bound pushed out of the store before their time.", "workflow", "kind"),
		StoreErrors:    r.counter("arbiter_gateway_store_errors_total", "Operations that the store failed."),
		Waiting: r.NewGaugeVec(prometheus.GaugeOpts{
			Name: "arbiter_gateway_waiting_turns", Help: "Turns that are kept open for a person's answer.",
		}, []string{"workflow"}),
	}
}

// List starts a workflow's series at zero, so that an alert sees their first rise.
func (h *Holds) List(workflow string) {
	h.Waiting.WithLabelValues(workflow)
	h.WaitsRefused.WithLabelValues(workflow)
	h.NotifyFailures.WithLabelValues(workflow)
	for _, answer := range []string{"approved", "denied"} {
		h.Answers.WithLabelValues(workflow, answer)
	}
	for _, kind := range []string{"holds", "answers", "approved_calls", "outlines", "passages"} {
		h.Forgotten.WithLabelValues(workflow, kind)
	}
}

var (
	openHolds = prometheus.NewDesc("arbiter_gateway_open_holds",
		"Holds that wait for an answer. Replicas that share a store all report them.", []string{"workflow", "on_hold"}, nil)
	oldestHold = prometheus.NewDesc("arbiter_gateway_oldest_hold_age_seconds",
		"The age of the oldest open hold, or 0.", []string{"workflow", "on_hold"}, nil)
)

type backlogCollector func() []Backlog

func (backlogCollector) Describe(descriptions chan<- *prometheus.Desc) {
	descriptions <- openHolds
	descriptions <- oldestHold
}

func (backlogs backlogCollector) Collect(samples chan<- prometheus.Metric) {
	for _, b := range backlogs() {
		samples <- prometheus.MustNewConstMetric(openHolds, prometheus.GaugeValue, float64(b.Open), b.Workflow, b.OnHold)
		samples <- prometheus.MustNewConstMetric(oldestHold, prometheus.GaugeValue, b.Oldest.Seconds(), b.Workflow, b.OnHold)
	}
}
