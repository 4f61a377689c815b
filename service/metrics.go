package service

import (
	"github.com/wakeline/wakeline/adapters/postgres"
	"github.com/wakeline/wakeline/adapters/prometheus"
	"github.com/wakeline/wakeline/controller"
)

func newMetrics(store *postgres.Store, workers *controller.Workers, options Options) *prometheus.Metrics {
	metrics := prometheus.New(store, options.Log)
	metrics.Queues(workers)
	metrics.Figures(store, options.Replica)
	build := Version()
	metrics.Process(build.Version, build.GitCommit)
	return metrics
}
