package prometheus

import (
	"context"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/rs/zerolog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/wakeline/wakeline/controller"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

type fixture struct {
	*Metrics
	now   time.Time
	heads []controller.Head
}

func (f *fixture) Now() time.Time { return f.now }

func (f *fixture) Heads(context.Context, ...string) ([]controller.Head, error) { return f.heads, nil }

var oneWorkflow = events.Stream{UID: "u", Kind: events.KindWorkflow}

func setUp() *fixture {
	f := &fixture{now: time.Unix(1000, 0)}
	f.Metrics = New(f, zerolog.Nop())
	return f
}

func (f *fixture) emit(samples ...events.Sample) {
	f.Committed(controller.Change{
		Stream: oneWorkflow, Listing: projections.Listing{Live: true},
		Records: []events.Record{{Time: f.now, Event: events.MetricsEmitted{Samples: samples}}},
	})
}

func (f *fixture) scrape() string {
	response := httptest.NewRecorder()
	f.ServeHTTP(response, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	return response.Body.String()
}

func TestEachKindOfSample(t *testing.T) {
	f := setUp()
	f.emit(
		events.Sample{Name: "runs", Help: "first", Kind: events.Counter, Value: 1},
		events.Sample{Name: "runs", Help: "second", Kind: events.Counter, Value: 2, Labels: map[string]string{"empty": ""}},
		events.Sample{Name: "runs", Kind: events.GaugeSet, Value: 9},
		events.Sample{Name: "level", Kind: events.GaugeSet, Value: 5},
		events.Sample{Name: "level", Kind: events.GaugeAdd, Value: 2},
		events.Sample{Name: "level", Kind: events.GaugeSub, Value: 3},
		events.Sample{Name: "size", Kind: events.Histogram, Value: 2, Buckets: []float64{10, 2}},
		events.Sample{Name: "size", Kind: events.Histogram, Value: 20},
	)
	for _, want := range []string{
		"# HELP argo_workflows_runs first", "argo_workflows_runs 3", "argo_workflows_level 4", `argo_workflows_size_bucket{le="2"} 1`,
		`argo_workflows_size_bucket{le="+Inf"} 2`, "argo_workflows_size_sum 22", `wakeline_custom_metric_samples_refused_total{reason="conflict"} 1`,
	} {
		assert.Contains(t, f.scrape(), want+"\n")
	}
}

func TestARealtimeGaugeEndsWithItsWorkflowOnAnyReplica(t *testing.T) {
	f := setUp()
	f.Resumed(oneWorkflow, []events.Record{{Time: f.now.Add(-time.Minute), Event: events.MetricsEmitted{Samples: []events.Sample{
		{Name: "age", Kind: events.GaugeRealtime, Value: 1}, {Name: "counted", Kind: events.Counter, Value: 1},
	}}}})
	assert.Contains(t, f.scrape(), "argo_workflows_age 61\n")
	assert.NotContains(t, f.scrape(), "counted", "it was counted when it was committed")

	f.heads = []controller.Head{{Stream: oneWorkflow, Live: true, FinishedAt: f.now.Add(time.Second)}}
	f.now = f.now.Add(time.Hour)
	assert.Contains(t, f.scrape(), "argo_workflows_age 62\n")
	f.heads[0].Live = false
	assert.NotContains(t, f.scrape(), "argo_workflows_age")
	assert.Empty(t, f.realtime)
}

func TestTheStalestSeriesMakesRoom(t *testing.T) {
	f := setUp()
	for i := range maxSeries + 1 {
		f.emit(events.Sample{Name: "runs", Kind: events.Counter, Labels: map[string]string{"n": strconv.Itoa(i)}})
	}
	scraped := f.scrape()
	assert.Equal(t, maxSeries, strings.Count(scraped, "argo_workflows_runs{"))
	assert.NotContains(t, scraped, `{n="0"}`)
}

func TestNoSamplesBreakAScrape(t *testing.T) {
	sample := rapid.Custom(func(t *rapid.T) events.Sample {
		return events.Sample{
			Name:    rapid.SampledFrom([]string{"a", "a_sum", "a_count", "a_bucket", "a_sum_sum", "a b", ""}).Draw(t, "name"),
			Help:    rapid.SampledFrom([]string{"", "one", "two\n", "\xff"}).Draw(t, "help"),
			Kind:    rapid.SampledFrom([]events.MetricKind{events.Counter, events.Histogram, events.GaugeSub, events.GaugeRealtime}).Draw(t, "kind"),
			Labels:  rapid.MapOfN(rapid.SampledFrom([]string{"k", "le", "__k", "1", ""}), rapid.SampledFrom([]string{"", `"`, "\xff"}), 0, 2).Draw(t, "labels"),
			Value:   rapid.Float64Range(-1, 3).Draw(t, "value"),
			Buckets: rapid.SliceOfN(rapid.SampledFrom([]float64{2, 1}), 0, 3).Draw(t, "buckets"),
		}
	})
	rapid.Check(t, func(t *rapid.T) {
		f, registry := setUp(), prometheus.NewRegistry()
		registry.MustRegister(f.Metrics)
		f.emit(rapid.SliceOfN(sample, 0, 40).Draw(t, "samples")...)
		_, err := registry.Gather()
		require.NoError(t, err)
	})
}
