package postgres_test

import (
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wakeline/wakeline/adapters/postgres"
	"github.com/wakeline/wakeline/adapters/postgres/postgrestest"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
)

// BenchmarkAppend has 200 writers, each with one workflow after another of ten appends of three events.
func BenchmarkAppend(b *testing.B) {
	store, err := postgres.Open(b.Context(), postgrestest.NewDatabase(b))
	require.NoError(b, err)
	defer store.Close()
	var left atomic.Int64
	left.Store(int64(b.N))
	var writers sync.WaitGroup
	b.ResetTimer()
	for range 200 {
		writers.Go(func() {
			for left.Add(-1) >= 0 {
				appendWorkflow(b, store)
			}
		})
	}
	writers.Wait()
	b.ReportMetric(float64(30*b.N)/b.Elapsed().Seconds(), "events/s")
}

func appendWorkflow(b *testing.B, store *postgres.Store) {
	change := opening(store, uuid.NewString(), nil)
	change.Listing.Status = []byte(`{"phase":"Running","progress":"1/3"}`)
	for turn := range 10 {
		change.Expected, change.Records, change.WakeAt = 3*turn, nil, store.Now()
		change.Listing.Phase = events.Running
		if turn == 9 {
			change.Listing.Phase, change.Listing.FinishedAt = events.Succeeded, store.Now()
		}
		change.Listing.Labels = map[string]string{spec.LabelPhase: string(change.Listing.Phase), spec.LabelCreator: "ci", "team": "data", "run": change.Stream.Name}
		for _, event := range []events.Event{events.PodWaiting{Reason: strings.Repeat("r", 150)}, events.PodRunning{}, events.NodeSucceeded{}} {
			record := events.Record{Version: change.Expected + len(change.Records) + 1, Time: store.Now(), Actor: events.ActorController, Event: event}
			change.Records = append(change.Records, record)
		}
		assert.NoError(b, store.Append(b.Context(), change))
	}
}
