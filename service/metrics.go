package service

import (
	"github.com/rs/zerolog"

	"github.com/wakeline/wakeline/adapters/postgres"
	"github.com/wakeline/wakeline/adapters/prometheus"
	"github.com/wakeline/wakeline/controller"
)

func newMetrics(store *postgres.Store, workers *controller.Workers, log zerolog.Logger) *prometheus.Metrics {
	metrics := prometheus.New(store, log)
	metrics.Queues(workers)
	return metrics
}
