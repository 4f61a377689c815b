// Package prometheus serves the service's own metrics and those that manifests declare. But for the figures
// from the database, they are this process's alone, and start again with it, as Prometheus expects.
package prometheus

import (
	"context"
	"maps"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/rs/zerolog"

	"github.com/wakeline/wakeline/controller"
	"github.com/wakeline/wakeline/events"
)

const (
	// prefix is Argo's, so that dashboards and alerts keep working.
	prefix = "argo_workflows_"
	// maxSeries bounds the sets of labels that are kept. Past it, the one that changed longest ago goes.
	maxSeries = 10_000
)

// Store tells the time, and of the workflows that another replica has ended.
type Store interface {
	Now() time.Time
	Heads(ctx context.Context, uids ...string) ([]controller.Head, error)
}

// Metrics gathers samples, and is the handler that Prometheus scrapes.
type Metrics struct {
	store    Store
	log      zerolog.Logger
	registry *prometheus.Registry
	handler  http.Handler
	refused  *prometheus.CounterVec
	evicted  prometheus.Counter
	ended    endedRuns

	mu       sync.Mutex
	families map[string]*family
	series   *simplelru.LRU[string, *series]
	// realtime has each workflow's realtime gauges, by its UID and their keys.
	realtime map[string]map[string]*series
}

// New has no series yet.
func New(store Store, log zerolog.Logger) *Metrics {
	m := &Metrics{
		store: store, log: log.Sample(&zerolog.BurstSampler{Burst: 10, Period: time.Minute}),
		families: map[string]*family{}, realtime: map[string]map[string]*series{}, ended: newEndedRuns(),
		refused: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "wakeline_custom_metric_samples_refused_total", Help: "Samples of manifests' metrics that could not be served.",
		}, []string{"reason"}),
		evicted: prometheus.NewCounter(prometheus.CounterOpts{
			Name: "wakeline_custom_metric_series_evicted_total", Help: "Series of manifests' metrics that made room for newer ones.",
		}),
	}
	m.series, _ = simplelru.NewLRU(maxSeries, m.forget) // It fails only for a size below 1.
	m.registry = prometheus.NewRegistry()
	m.registry.MustRegister(m, m.refused, m.evicted, m.ended)
	m.handler = promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{ErrorHandling: promhttp.ContinueOnError, ErrorLog: errorLog{m.log}})
	return m
}

type errorLog struct{ zerolog.Logger }

func (l errorLog) Println(parts ...any) { l.Error().Msgf("metrics: %v", parts) }

// Committed takes the samples of a change, and ends the realtime gauges of a workflow that has ended.
func (m *Metrics) Committed(change controller.Change) {
	if change.Stream.Kind != events.KindWorkflow {
		return
	}
	m.ended.count(change)
	m.mu.Lock()
	defer m.mu.Unlock()
	m.take(change.Stream, change.Records)
	m.settle(change.Stream.UID, change.Listing.Live, change.Listing.FinishedAt)
}

// Resumed starts a loaded workflow's realtime gauges again.
func (m *Metrics) Resumed(stream events.Stream, records []events.Record) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.take(stream, records, events.GaugeRealtime)
}

// settle stops a finished workflow's realtime gauges at its end, and removes them with the workflow.
func (m *Metrics) settle(uid string, live bool, finishedAt time.Time) {
	if live && finishedAt.IsZero() {
		return
	}
	for key, s := range m.realtime[uid] {
		if live {
			s.value, s.countingSince = s.valueAt(finishedAt), time.Time{}
		} else {
			m.series.Remove(key)
		}
	}
}

// ServeHTTP answers a scrape, with or without the database.
func (m *Metrics) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	m.mu.Lock()
	uids := slices.Collect(maps.Keys(m.realtime))
	m.mu.Unlock()
	if len(uids) > 0 {
		ctx, cancel := context.WithTimeout(r.Context(), 2*time.Second)
		defer cancel()
		heads, _ := m.store.Heads(ctx, uids...) // The next scrape asks again.
		m.mu.Lock()
		for _, head := range heads {
			m.settle(head.Stream.UID, head.Live, head.FinishedAt)
		}
		m.mu.Unlock()
	}
	m.handler.ServeHTTP(w, r)
}

// Describe says nothing, since manifests decide what there is.
func (*Metrics) Describe(chan<- *prometheus.Desc) {}

// Collect holds commits up only while it copies.
func (m *Metrics) Collect(out chan<- prometheus.Metric) {
	m.mu.Lock()
	copies := make([]series, 0, m.series.Len())
	for _, s := range m.series.Values() {
		copies = append(copies, s.snapshot())
	}
	m.mu.Unlock()
	now := m.store.Now()
	for _, s := range copies {
		out <- s.metricAt(now)
	}
}
