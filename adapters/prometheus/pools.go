package prometheus

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/wakeline/wakeline/controller"
)

var (
	workerPools = prometheus.NewDesc("wakeline_worker_pools",
		"The pools of workers that this replica tends.", []string{"pool_namespace"}, nil)
	poolWorkers = prometheus.NewDesc("wakeline_workers",
		"The workers of those pools.", []string{"pool_namespace", "state"}, nil)
	poolSteps = prometheus.NewDesc("wakeline_worker_steps",
		"The steps that wait for one of those workers, or are in one.", []string{"pool_namespace", "state"}, nil)
)

// Pools registers the pools of workers that this replica tends. counts gives them by namespace.
func (m *Metrics) Pools(counts func() map[string]controller.PoolCounts) {
	m.registry.MustRegister(prometheus.CollectorFunc(func(out chan<- prometheus.Metric) {
		gauge := gaugesTo(out)
		for namespace, count := range counts() {
			gauge(workerPools, count.Pools, namespace)
			gauge(poolWorkers, count.Starting, namespace, "starting")
			gauge(poolWorkers, count.Idle, namespace, "idle")
			gauge(poolWorkers, count.Busy, namespace, "busy")
			gauge(poolSteps, count.Queued, namespace, "queued")
			gauge(poolSteps, count.Assigned, namespace, "assigned")
		}
	}))
}

func gaugesTo(out chan<- prometheus.Metric) func(of *prometheus.Desc, value int, labels ...string) {
	return func(of *prometheus.Desc, value int, labels ...string) {
		out <- prometheus.MustNewConstMetric(of, prometheus.GaugeValue, float64(value), labels...)
	}
}
