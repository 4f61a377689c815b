package postgres_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wakeline/wakeline/adapters/postgres/postgrestest"
	"github.com/wakeline/wakeline/controller"
	"github.com/wakeline/wakeline/domain/retention"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

func TestAPurgeLeavesOnlyItsOwnRecord(t *testing.T) {
	url := postgrestest.NewDatabase(t)
	store := open(t, url)
	doomed := removed(t, store, "doomed")
	require.NoError(t, store.SaveLog(t.Context(), doomed.UID, "pod", "main", nil, []byte("log")))
	before, _ := follow(t, store, projections.AuditQuery{}, 4)

	purged, err := store.Purge(t.Context(), doomed.UID, "admin", "asked")
	require.NoError(t, err)
	assert.Equal(t, events.WorkflowPurged{UID: doomed.UID, Phase: events.Failed, Version: 4, Hash: before[3].Hash, Reason: "asked"}, purged)
	for _, q := range []projections.AuditQuery{{}, {After: before[1].Cursor}, {Name: "doomed", Namespace: "team", Actor: "admin"}} {
		after, _ := follow(t, store, q, 1)
		require.Len(t, after, 1)
		assert.Equal(t, purged, after[0].Record().Event)
	}
	var left int
	require.NoError(t, connect(t, url).QueryRow(t.Context(),
		"SELECT (SELECT count(*) FROM listings) + (SELECT count(*) FROM listing_labels) + (SELECT count(*) FROM saved_logs)").Scan(&left))
	assert.Zero(t, left)
	requireSound(t, store)

	require.ErrorIs(t, store.Append(t.Context(), doomed.change(events.ObjectsRemoved{})), controller.ErrConflict)
	record, _ := follow(t, store, projections.AuditQuery{}, 1)
	for _, uid := range []string{doomed.UID, record[0].UID, "no UID"} {
		_, err = store.Purge(t.Context(), uid, "admin", "")
		require.ErrorIs(t, err, controller.ErrNotFound)
	}
}

func TestAPurgeWaitsUntilNothingNeedsTheWorkflow(t *testing.T) {
	store := open(t, postgrestest.NewDatabase(t))
	run := newStory(t, store, events.KindWorkflow, "team", "run")
	cron, opening := cronOf(run), submitted(nil)
	purge := func() error { _, err := store.Purge(t.Context(), run.UID, "admin", ""); return err }

	opening.Cron = cron.UID
	run.add(opening, events.WorkflowSucceeded{})
	require.ErrorContains(t, purge(), "run cannot be purged: it is live; delete it first")
	run.wakeAt = store.Now()
	run.add(events.WorkflowDeleted{})
	require.ErrorContains(t, purge(), "still being cleaned up")
	run.wakeAt = time.Time{}
	run.add()
	require.ErrorContains(t, purge(), "its CronWorkflow has not yet recorded")
	named := events.Run{Name: run.Name, UID: run.UID}
	cron.add(events.CronRunFinished{Run: named, Phase: events.Succeeded}, events.CronRunRemoved{Run: named})
	require.NoError(t, purge())
	requireSound(t, store)
}

func TestRetentionTakesOnlyOldRemovedWorkflows(t *testing.T) {
	store := open(t, postgrestest.NewDatabase(t))
	old := func(name string) *story {
		s := newStory(t, store, events.KindWorkflow, "team", name)
		s.at = store.Now().Add(-2 * time.Hour)
		return s
	}
	const expired = 120 // More than a batch.
	for i := range expired {
		old(fmt.Sprint("expired", i)).add(submitted(nil), events.WorkflowSucceeded{}, events.TTLExpired{})
	}
	old("live").add(submitted(nil), events.WorkflowSucceeded{})
	owing, long := old("owing"), old("long").add(submitted(nil))
	owing.wakeAt, long.at = store.Now(), store.Now()
	owing.add(submitted(nil), events.WorkflowSucceeded{}, events.WorkflowDeleted{})
	long.add(events.WorkflowSucceeded{}, events.WorkflowDeleted{})

	purged, err := store.PurgeOlder(t.Context(), retention.Ages{Default: time.Hour})
	require.NoError(t, err)
	assert.Equal(t, expired, purged)
	left, err := store.List(t.Context(), projections.Query{Kind: events.KindWorkflow, Scope: projections.ScopeAll})
	require.NoError(t, err)
	assert.ElementsMatch(t, []string{"live", "owing", "long"}, names(left))
	records, _ := follow(t, store, projections.AuditQuery{Actor: events.ActorRetention, Limit: 50}, expired)
	assert.Len(t, records, expired)
	requireSound(t, store)
}

func TestRetentionDiffersByNamespace(t *testing.T) {
	store := open(t, postgrestest.NewDatabase(t))
	for _, namespace := range []string{"short", "long", "kept", "other"} {
		s := newStory(t, store, events.KindWorkflow, namespace, namespace)
		s.at = store.Now().Add(-2 * time.Hour)
		s.add(submitted(nil), events.WorkflowSucceeded{}, events.TTLExpired{})
	}
	leftBy := func(ages retention.Ages) []string {
		_, err := store.PurgeOlder(t.Context(), ages)
		require.NoError(t, err)
		left, err := store.List(t.Context(), projections.Query{Kind: events.KindWorkflow, Scope: projections.ScopeAll})
		require.NoError(t, err)
		return names(left)
	}
	ages := retention.Ages{ByNamespace: map[string]time.Duration{"short": time.Hour, "long": 3 * time.Hour, "kept": 0}}
	assert.ElementsMatch(t, []string{"long", "kept", "other"}, leftBy(ages))
	ages.Default = time.Minute
	assert.ElementsMatch(t, []string{"long", "kept"}, leftBy(ages))
}
