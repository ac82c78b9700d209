package control

import (
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/mcpmitm/mcpmitm/sessions"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// Metrics counts a proxy's events for Prometheus. No label takes its value from traffic, so a peer cannot multiply them.
type Metrics struct {
	registry *prometheus.Registry
	history  sessions.History

	messages, bytes, firings, findings *prometheus.CounterVec
	latency                            *prometheus.HistogramVec
	sessions, unobserved               prometheus.Counter
}

// NewMetrics returns metrics that are all zero.
func NewMetrics() *Metrics {
	m := &Metrics{registry: prometheus.NewRegistry()}
	add := promauto.With(m.registry)
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return add.NewCounterVec(prometheus.CounterOpts{Namespace: "mcpmitm", Name: name, Help: help}, labels)
	}
	m.messages = counter("messages_total", "Messages sent, by sender, kind and method.", "from", "kind", "method")
	m.bytes = counter("bytes_total", "Bytes of the messages sent, without framing, by sender.", "from")
	m.firings = counter("faults_fired_total", "Times that a fault acted on a message.", "fault")
	m.findings = counter("findings_total", "Distinct findings; repeats of one are not counted.", "id", "severity", "side")
	m.sessions = counter("sessions_total", "Sessions opened.").WithLabelValues()
	m.unobserved = counter("unobserved_events_total",
		"Events that passed without being counted, checked or recorded.").WithLabelValues()
	m.latency = add.NewHistogramVec(prometheus.HistogramOpts{
		Namespace: "mcpmitm", Name: "latency_seconds", Help: "Time from a request being sent to its response being sent.",
		Buckets: []float64{.001, .005, .025, .1, .25, 1, 2.5, 10, 30, 60, 300},
	}, []string{"method"})
	return m
}

// Observe is given every event, in order, by one goroutine.
func (m *Metrics) Observe(e *wire.Event) {
	for _, firing := range e.Firings() {
		m.firings.WithLabelValues(firing.Fault).Inc()
	}
	call := m.history.Observe(e)
	switch e.Type {
	case wire.EventSessionOpen:
		m.sessions.Inc()
	case wire.EventGap:
		m.unobserved.Add(float64(e.Size))
	case wire.EventFinding:
		m.findings.WithLabelValues(e.Finding.ID, string(e.Finding.Severity), string(e.Finding.Side)).Inc()
	case wire.EventMessage:
		method := e.Message.Method
		answers := call != nil && e.Message.Kind == wire.Response
		if answers {
			method = call.Method
		}
		if _, known := wire.LookupMethod(method); !known && method != "" {
			method = "other"
		}
		m.messages.WithLabelValues(string(e.From), e.Message.Kind.String(), method).Inc()
		m.bytes.WithLabelValues(string(e.From)).Add(float64(max(e.Size, int64(len(e.Message.Raw)))))
		if answers {
			m.latency.WithLabelValues(method).Observe(e.Time.Sub(call.Time).Seconds())
		}
	}
}

func (m *Metrics) handler(p Proxy) http.Handler {
	gauge := func(name, help string, read func() int) {
		opts := prometheus.GaugeOpts{Namespace: "mcpmitm", Name: name, Help: help}
		promauto.With(m.registry).NewGaugeFunc(opts, func() float64 { return float64(read()) })
	}
	gauge("sessions", "Sessions open now.", func() int { return len(p.Sessions()) })
	gauge("faults", "Faults in force.", func() int { return len(p.Faults()) })
	gauge("held_messages", "Messages that faults are keeping back.", func() int { return len(p.Held()) })
	return promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{})
}
