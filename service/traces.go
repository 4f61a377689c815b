package service

import (
	"context"
	"time"

	"github.com/wakeline/wakeline/adapters/postgres"
	"github.com/wakeline/wakeline/adapters/prometheus"
	"github.com/wakeline/wakeline/controller"
	"github.com/wakeline/wakeline/controller/memory"
)

// exportTraces runs until ctx ends, if there is a collector.
func exportTraces(ctx context.Context, options Options, store *postgres.Store, metrics *prometheus.Metrics, budget *memory.Budget) {
	if options.Collector == nil {
		return
	}
	tracer := &controller.Tracer{
		Store: store.Traces(), Collector: options.Collector, Meter: metrics.Traces(), Memory: budget,
		Replica: options.Replica, Log: options.Log, Sleep: sleep,
	}
	tracer.Run(ctx)
	// `wakeline run` stops as its workflow ends, and has no later start that could send the trace.
	const patience = 2 * time.Second
	last, cancel := context.WithTimeout(context.WithoutCancel(ctx), patience)
	defer cancel()
	if _, err := tracer.Export(last); err != nil {
		options.Log.Warn().Err(err).Msg("some traces have not been exported")
	}
}

func sleep(ctx context.Context, length time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(length):
		return nil
	}
}
