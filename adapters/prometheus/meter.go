package prometheus

import (
	"errors"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/wakeline/wakeline/controller"
	"github.com/wakeline/wakeline/domain/workflow"
)

// Meter is a controller.Meter that Prometheus can scrape.
type Meter struct {
	reaction, timer  prometheus.Histogram
	appends, effects *prometheus.HistogramVec
	appended         prometheus.Counter
	leaked           prometheus.Gauge
	sweptAt          atomic.Pointer[time.Time]
}

// Meter registers the service's own timings. It is called once.
func (m *Metrics) Meter() *Meter {
	factory := promauto.With(m.registry)
	seconds := func(name, help string) prometheus.HistogramOpts {
		return prometheus.HistogramOpts{
			Name: "wakeline_" + name + "_seconds", Help: help, Buckets: prometheus.ExponentialBuckets(0.001, 3, 12),
		}
	}
	meter := &Meter{
		reaction: factory.NewHistogram(seconds("reaction_lag", "From news of a pod or an effect until what follows from it is committed.")),
		timer:    factory.NewHistogram(seconds("timer_lag", "How long after its wake time a stream was found due.")),
		appends:  factory.NewHistogramVec(seconds("append", "How long an append took."), []string{"result"}),
		effects:  factory.NewHistogramVec(seconds("effect", "How long an attempt at an effect took."), []string{"kind", "result"}),
		appended: factory.NewCounter(prometheus.CounterOpts{
			Name: "wakeline_events_appended_total", Help: "Events that this replica has committed.",
		}),
		leaked: factory.NewGauge(prometheus.GaugeOpts{
			Name: "wakeline_leaked_budgets", Help: "PodDisruptionBudgets that the last sweep found in the cluster, whose workflow has finished or is unknown.",
		}),
	}
	meter.Swept(0)
	factory.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "wakeline_sweep_age_seconds", Help: "Since a sweep last listed the cluster's objects, or since the start.",
	}, func() float64 { return time.Since(*meter.sweptAt.Load()).Seconds() })
	// A rate misses what a series has when it first appears.
	for _, result := range []string{"ok", "conflict", "error"} {
		meter.appends.WithLabelValues(result)
	}
	return meter
}

// Swept notes what a sweep has found.
func (m *Meter) Swept(leakedBudgets int) {
	m.leaked.Set(float64(leakedBudgets))
	m.sweptAt.Store(new(time.Now()))
}

// Reacted observes a reaction.
func (m *Meter) Reacted(lag time.Duration) { m.reaction.Observe(lag.Seconds()) }

// Woke observes a timer.
func (m *Meter) Woke(lag time.Duration) { m.timer.Observe(lag.Seconds()) }

// Appended observes an append.
func (m *Meter) Appended(took time.Duration, events int, err error) {
	m.appends.WithLabelValues(resultOf(err)).Observe(took.Seconds())
	if err == nil {
		m.appended.Add(float64(events))
	}
}

// Performed observes an attempt at an effect.
func (m *Meter) Performed(kind workflow.EffectKind, took time.Duration, err error) {
	m.effects.WithLabelValues(string(kind), resultOf(err)).Observe(took.Seconds())
}

func resultOf(err error) string {
	switch {
	case err == nil:
		return "ok"
	case errors.Is(err, controller.ErrConflict), errors.Is(err, controller.ErrExists):
		return "conflict"
	}
	return "error"
}
