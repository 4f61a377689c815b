package prometheus

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/wakeline/wakeline/controller"
)

// Queues registers how much waits in each work queue of this replica.
func (m *Metrics) Queues(workers *controller.Workers) {
	factory := promauto.With(m.registry)
	for i, name := range controller.QueueNames {
		queue, labels := controller.Queue(i), prometheus.Labels{"lane": name}
		factory.NewGaugeFunc(prometheus.GaugeOpts{
			Name: "wakeline_queued_jobs", Help: "Jobs that wait for a worker.", ConstLabels: labels,
		}, func() float64 {
			waiting, _ := workers.Backlog(queue)
			return float64(waiting)
		})
		factory.NewGaugeFunc(prometheus.GaugeOpts{
			Name: "wakeline_queued_oldest_seconds", Help: "How long the oldest job has waited.", ConstLabels: labels,
		}, func() float64 {
			_, oldest := workers.Backlog(queue)
			return oldest.Seconds()
		})
		factory.NewGaugeFunc(prometheus.GaugeOpts{
			Name: "wakeline_slow_namespaces", Help: "Namespaces whose jobs wait behind slow ones of their own.",
			ConstLabels: labels,
		}, func() float64 { return float64(workers.SlowNamespaces(queue)) })
	}
}
