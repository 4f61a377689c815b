package otlp_test

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/rs/zerolog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	collector "go.opentelemetry.io/proto/slim/otlp/collector/trace/v1"
	"google.golang.org/protobuf/proto"

	"github.com/wakeline/wakeline/adapters/otlp"
	"github.com/wakeline/wakeline/adapters/otlp/otlptest"
	"github.com/wakeline/wakeline/adapters/postgres"
	"github.com/wakeline/wakeline/adapters/postgres/postgrestest"
	"github.com/wakeline/wakeline/controller"
	"github.com/wakeline/wakeline/controller/memory"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

func TestMain(m *testing.M) { os.Exit(postgrestest.Main(m)) }

// world is a real database and a collector. It is its tracers' meter too.
type world struct {
	*otlptest.Collector
	t                        *testing.T
	store                    *postgres.Store
	taken, refused, failures int
}

func (w *world) SpansExported(taken, refused int) {
	w.taken, w.refused = w.taken+taken, w.refused+refused
}
func (w *world) ExportFailed() { w.failures++ }

func newWorld(t *testing.T) *world {
	store, err := postgres.Open(t.Context(), postgrestest.NewDatabase(t))
	require.NoError(t, err)
	t.Cleanup(store.Close)
	return &world{Collector: otlptest.Start(t), t: t, store: store}
}

func (w *world) replica(name string) *controller.Tracer {
	client, err := otlp.New(w.URL, []string{"X-Key=a=b"}, "test")
	require.NoError(w.t, err)
	return &controller.Tracer{
		Store: w.store.Traces(), Collector: client, Meter: w, Memory: memory.NewBudget(memory.DefaultBudget), Replica: name,
		Log: zerolog.Nop(), Sleep: func(context.Context, time.Duration) error { return context.Canceled },
	}
}

// add stores a workflow's history, and waits until the feed shows it.
func (w *world) add(name string, isExported bool, happened ...events.Event) {
	submitted := events.WorkflowSubmitted{Manifest: []byte(`{}`), Outline: &events.Outline{}, Trace: events.Trace{Exported: isExported}}
	stream, now := events.Stream{UID: uuid.NewString(), Kind: events.KindWorkflow, Namespace: "data", Name: name}, w.store.Now()
	change := controller.Change{Stream: stream, Listing: projections.Listing{Stream: stream, Live: true, CreatedAt: now, Status: []byte(`{}`)}}
	for i, event := range slices.Insert(happened, 0, events.Event(submitted)) {
		change.Records = append(change.Records, events.Record{Version: i + 1, Time: now, Actor: events.ActorController, Event: event})
	}
	change.Listing.Version = len(change.Records)
	require.NoError(w.t, w.store.Append(w.t.Context(), change))
	require.Eventually(w.t, func() bool {
		held, err := w.store.HeldSince(w.t.Context())
		return err == nil && held.IsZero()
	}, 4*time.Minute, 10*time.Millisecond)
}

func (w *world) export(tracer *controller.Tracer) {
	w.t.Helper()
	_, err := tracer.Export(w.t.Context())
	require.NoError(w.t, err)
}

func (w *world) arrived() (spans []string) {
	for _, span := range w.Spans() {
		spans = append(spans, span.GetName()+" "+span.GetStatus().GetCode().String())
	}
	return spans
}

func manyNodes(count int) []events.Event {
	happened := []events.Event{events.NodeStarted{Placement: events.Placement{Node: "root", Template: "main"}, Type: events.NodeDAG}}
	for i := range count - 1 {
		happened = append(happened, events.NodeSkipped{Placement: events.Placement{Node: fmt.Sprint(i), Parent: "root", Template: "t"}})
	}
	return append(happened, events.WorkflowSucceeded{})
}

func TestEachEndedRunIsSentOnceByWhicheverReplica(t *testing.T) {
	w := newWorld(t)
	a, b := w.replica("a"), w.replica("b")
	w.add("untraced", false, events.WorkflowSucceeded{})
	w.add("running", true, events.WorkflowStarted{})
	w.add("retried", true, events.WorkflowFailed{}, events.WorkflowRetried{}, events.WorkflowSucceeded{}, events.WorkflowRetried{})
	w.export(a)
	w.export(b)
	w.add("abandoned", true, events.WorkflowAbandoned{})
	w.add("ended-before", true, events.WorkflowSucceeded{}, events.WorkflowAbandoned{})
	w.export(b)
	w.export(a)

	assert.Equal(t, []string{
		"retried STATUS_CODE_ERROR", "retried STATUS_CODE_OK", "abandoned STATUS_CODE_ERROR", "ended-before STATUS_CODE_OK",
	}, w.arrived())
}

func TestTracesWaitOutACollectorThatIsDown(t *testing.T) {
	w := newWorld(t)
	w.add("large", true, manyNodes(2_500)...)
	w.Answer(func(answer http.ResponseWriter, r *http.Request) {
		assert.Equal(t, "a=b", r.Header.Get("X-Key"))
		answer.WriteHeader(http.StatusServiceUnavailable)
	})
	_, err := w.replica("a").Export(t.Context())
	require.ErrorIs(t, err, context.Canceled, "it is stopped while it waits")

	restarted := w.replica("a")
	var pauses []time.Duration
	restarted.Sleep = func(_ context.Context, pause time.Duration) error {
		assert.Zero(t, restarted.Memory.Reads.Usage().Used)
		w.export(w.replica("b")) // It leaves them to the holder.
		pauses = append(pauses, pause/time.Second)
		if len(pauses) == 7 {
			w.Answer(nil)
		}
		return nil
	}
	w.export(restarted)

	assert.Equal(t, []time.Duration{1, 2, 4, 8, 16, 30, 30}, pauses)
	assert.Len(t, w.Spans(), 2_501)
	assert.Equal(t, []int{2_501, 0, 8}, []int{w.taken, w.refused, w.failures})
}

func TestWhatCannotBeExportedHoldsUpNoOtherRun(t *testing.T) {
	w := newWorld(t)
	tracer := w.replica("a")
	w.add("refused", true, manyNodes(2)...)
	w.Answer(func(answer http.ResponseWriter, _ *http.Request) { answer.WriteHeader(http.StatusBadRequest) })
	w.export(tracer)
	assert.Equal(t, []int{0, 3}, []int{w.taken, w.refused})

	partly, err := proto.Marshal(&collector.ExportTraceServiceResponse{PartialSuccess: &collector.ExportTracePartialSuccess{RejectedSpans: 1}})
	require.NoError(t, err)
	w.add("partly-refused", true, manyNodes(2)...)
	w.Answer(func(answer http.ResponseWriter, _ *http.Request) { _, _ = answer.Write(partly) })
	w.export(tracer)
	assert.Equal(t, []int{2, 4}, []int{w.taken, w.refused})

	w.Answer(nil)
	tracer.Memory = memory.NewBudget(64 << 10)
	w.add("too-large", true, manyNodes(100)...)
	w.add("next", true, events.WorkflowSucceeded{})
	w.export(tracer)
	assert.Equal(t, []string{"next STATUS_CODE_OK"}, w.arrived())
}

func TestBadSettingsAreRefusedByName(t *testing.T) {
	_, err := otlp.New("collector:4318", nil, "")
	require.ErrorContains(t, err, "--otlp-endpoint")
	_, err = otlp.New("http://127.0.0.1:4318", []string{"a=b", "hunter2"}, "")
	require.EqualError(t, err, "--otlp-headers: number 2 is not NAME=VALUE")
}
