package postgres_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wakeline/wakeline/adapters/postgres"
	"github.com/wakeline/wakeline/adapters/postgres/postgrestest"
	"github.com/wakeline/wakeline/api/dashboard/pages/runtest"
	"github.com/wakeline/wakeline/controller"
	"github.com/wakeline/wakeline/domain/workflow"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

// withRuns has, in order: one that succeeded and was deleted, one that failed, and in the next hour and another
// namespace one that runs.
func withRuns(t *testing.T) (*postgres.Store, []*runtest.Run) {
	store, err := postgres.Open(t.Context(), postgrestest.NewDatabase(t))
	require.NoError(t, err)
	t.Cleanup(store.Close)
	runs := []*runtest.Run{
		runtest.Submit(t, "ours", "good", runtest.Loop(2), runtest.Start).Finish().After(0, workflow.Delete{Actor: "user"}),
		runtest.Submit(t, "ours", "bad", runtest.Loop(2), runtest.Start.Add(time.Minute)).Finish("each(1:1)"),
		runtest.Submit(t, "theirs", "busy", runtest.Loop(2), runtest.Start.Add(time.Hour)),
	}
	for _, r := range runs {
		require.NoError(t, store.Append(t.Context(), controller.Change{
			Stream: r.Stream, Records: r.History, Listing: projections.OfWorkflow(r.State, 0),
		}))
	}
	return store, runs
}

func TestBucketsCountLiveAndRemovedWorkflowsAndFailuresNameTheirStep(t *testing.T) {
	store, runs := withRuns(t)
	for namespace, unfinished := range map[string]int{"": 1, "ours": 0} {
		buckets, err := store.Buckets(t.Context(), projections.Window{
			Namespace: namespace, From: runtest.Start, Step: time.Hour, Count: 2,
		})
		require.NoError(t, err)
		for i := range buckets {
			buckets[i].From = buckets[i].From.UTC()
		}
		assert.Equal(t, []projections.Bucket{
			{From: runtest.Start, Succeeded: 1, Failed: 1, Median: 6 * time.Second, Slow: 6 * time.Second},
			{From: runtest.Start.Add(time.Hour), Unfinished: unfinished},
		}, buckets)
	}
	steps, err := store.FailedSteps(t.Context(), []string{runs[0].Stream.UID, runs[1].Stream.UID})
	require.NoError(t, err)
	want := events.FailedStep{Node: "bad.each(1:1)", Cause: events.CausePodFailed, Message: "exit code 1"}
	assert.Equal(t, map[string]events.FailedStep{runs[1].Stream.UID: want}, steps)
}

func TestAnExitHandlerThatFailsLaterIsNotBlamedAtEitherLevel(t *testing.T) {
	store, _ := withRuns(t)
	manifest := strings.Replace(runtest.Loop(2), "{", "{onExit: work, ", 1)
	for name, edit := range map[string]func(events.Event) events.Event{
		"today":  func(event events.Event) events.Event { return event },
		"before": runtest.AtLevelOne,
	} {
		r := runtest.Submit(t, "ours", name, manifest, runtest.Start).Finish("first", name+".onExit")
		for i := range r.History {
			r.History[i].Event = edit(r.History[i].Event)
		}
		change := controller.Change{Stream: r.Stream, Records: r.History, Listing: projections.OfWorkflow(r.State, 0)}
		require.NoError(t, store.Append(t.Context(), change))
		steps, err := store.FailedSteps(t.Context(), []string{r.Stream.UID})
		require.NoError(t, err)
		assert.Equal(t, name+".first", steps[r.Stream.UID].Node)
	}
}

func TestTheLatestAuditPagesBackThroughEveryEventOnce(t *testing.T) {
	store, runs := withRuns(t)
	for _, c := range []struct {
		query projections.AuditQuery
		runs  []*runtest.Run
	}{
		{projections.AuditQuery{}, runs},
		{projections.AuditQuery{Namespace: "ours", Kinds: []events.Kind{events.KindWorkflow}}, runs[:2]},
		{projections.AuditQuery{Name: "bad"}, runs[1:2]},
		{projections.AuditQuery{Since: runtest.Start.Add(time.Minute)}, runs[1:]},
		{projections.AuditQuery{Until: runtest.Start.Add(time.Minute)}, runs[:1]},
	} {
		var wanted, found []string
		for _, r := range c.runs {
			for _, record := range r.History {
				wanted = append(wanted, fmt.Sprint(r.Stream.Name, record.Version))
			}
		}
		for c.query.Limit = 7; found == nil || c.query.After != ""; {
			page, err := store.LatestAudit(t.Context(), c.query)
			require.NoError(t, err)
			require.NotEmpty(t, page.Events)
			for _, event := range page.Events {
				found = append(found, fmt.Sprint(event.Name, event.Version))
			}
			c.query.After = page.Cursor
		}
		slices.Reverse(found)
		assert.Equal(t, wanted, found, "%+v", c.query)
	}
}

func TestAFailureCountsByWhenItHappened(t *testing.T) {
	store, runs := withRuns(t)
	failed := runs[1].State
	require.True(t, failed.CreatedAt.Before(failed.FinishedAt))
	for _, c := range []struct {
		namespaces []string
		since      time.Time
		count      int
	}{
		{[]string{""}, failed.FinishedAt, 1},
		{[]string{"theirs", "ours"}, failed.FinishedAt, 1},
		{[]string{"theirs"}, runtest.Start, 0},
		{[]string{""}, failed.FinishedAt.Add(time.Second), 0},
	} {
		found, err := store.LatestFailures(t.Context(), c.namespaces, c.since, 10)
		require.NoError(t, err)
		assert.Len(t, found, c.count, c)
	}
}
