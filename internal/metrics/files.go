package metrics

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

// Reloads follows one source of files that the daemon reloads.
type Reloads struct {
	Failures prometheus.Counter
	Failing  prometheus.Gauge
}

func newReloads(r registrar) func(source string) Reloads {
	failures := r.counters("arbiter_reload_failures_total", "Changes to reloaded files that could not be loaded.", "source")
	failing := r.NewGaugeVec(prometheus.GaugeOpts{
		Name: "arbiter_reload_failing", Help: "1 while the files on disk cannot be loaded and older ones are in use, else 0.",
	}, []string{"source"})
	return func(source string) Reloads {
		return Reloads{failures.WithLabelValues(source), failing.WithLabelValues(source)}
	}
}

// WatchCertificate adds the series for the certificate in use. A daemon without TLS has none, so that no alert fires for it.
func (m *Metrics) WatchCertificate(expiry func() time.Time) {
	m.Registry.MustRegister(prometheus.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "arbiter_tls_certificate_expiry_timestamp_seconds", Help: "When the certificate in use expires, in Unix time.",
	}, func() float64 { return float64(expiry().Unix()) }))
}
