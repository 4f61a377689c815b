package prometheus

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

// Process registers the build, and what the Go runtime and the kernel say of this process.
func (m *Metrics) Process(version, revision string) {
	m.registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	promauto.With(m.registry).NewGauge(prometheus.GaugeOpts{
		Name: "wakeline_build_info", Help: "Always 1.", ConstLabels: prometheus.Labels{"version": version, "revision": revision},
	}).Set(1)
}
