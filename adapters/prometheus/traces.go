package prometheus

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

// TraceMeter is a controller.TraceMeter that Prometheus can scrape.
type TraceMeter struct{ taken, refused, failures prometheus.Counter }

// Traces registers the counters of the export. It is called once.
func (m *Metrics) Traces() TraceMeter {
	factory := promauto.With(m.registry)
	spans := factory.NewCounterVec(prometheus.CounterOpts{
		Name: "wakeline_trace_spans_total", Help: "Spans that the collector has taken, or has refused for good.",
	}, []string{"result"})
	failures := factory.NewCounter(prometheus.CounterOpts{
		Name: "wakeline_trace_export_failures_total", Help: "Requests to the collector that failed, and are repeated.",
	})
	return TraceMeter{spans.WithLabelValues("taken"), spans.WithLabelValues("refused"), failures}
}

// SpansExported counts a batch.
func (m TraceMeter) SpansExported(taken, refused int) {
	m.taken.Add(float64(taken))
	m.refused.Add(float64(refused))
}

// ExportFailed counts a request.
func (m TraceMeter) ExportFailed() { m.failures.Inc() }
