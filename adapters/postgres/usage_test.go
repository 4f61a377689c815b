package postgres_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/wakeline/wakeline/adapters/postgres"
	"github.com/wakeline/wakeline/adapters/postgres/postgrestest"
	"github.com/wakeline/wakeline/controller"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

var newYearsEve = time.Date(2029, 12, 31, 23, 0, 0, 0, time.UTC)

// startCore starts a workflow whose one step has a core from newYearsEve on.
func startCore(t *testing.T, store *postgres.Store, namespace, name string, labels map[string]string) *story {
	s := newStory(t, store, events.KindWorkflow, namespace, name)
	s.at = newYearsEve
	return s.add(submitted(labels), events.WorkflowStarted{},
		events.NodeStarted{Placement: events.Placement{Node: name, ID: name, Template: "main"}, Type: events.NodePod, Pod: name},
		events.PodRunning{Node: name, Host: "a", Footprint: events.Footprint{Requests: &events.Requests{MilliCPU: 1000}}})
}

func (s *story) failAfter(hours time.Duration) controller.Change {
	s.at = newYearsEve.Add(hours * time.Hour)
	return s.change(events.NodeFailed{NodeEnd: events.NodeEnd{Node: s.Name}}, events.WorkflowFailed{})
}

// coreHours gives each group's keys, its CPU hours, and those that were retried.
func coreHours(t *testing.T, store *postgres.Store, query projections.UsageQuery) (groups []string) {
	query, err := query.Completed(newYearsEve.Add(24 * time.Hour))
	require.NoError(t, err)
	found, err := store.SumUsage(t.Context(), query)
	require.NoError(t, err)
	for _, group := range projections.UsageReportOf(query, found, nil).Groups {
		groups = append(groups, fmt.Sprint(strings.Join(group.Keys, "/"), " ", group.CPUHours, " ", group.Retried.CPUHours))
	}
	return groups
}

func TestUsageIsSummedByEachGroupingThroughRetriesRebuildsAndPurges(t *testing.T) {
	url := postgrestest.NewDatabase(t)
	store, err := postgres.Open(t.Context(), url)
	require.NoError(t, err)
	defer store.Close()
	nightly := startCore(t, store, "ours", "a", map[string]string{spec.LabelCron: "nightly", spec.LabelTemplate: "etl"})
	shared := startCore(t, store, "theirs", "b", map[string]string{spec.LabelClusterTemplate: "etl", "team": "ml"})
	require.NoError(t, store.Append(t.Context(), nightly.failAfter(3)))
	require.NoError(t, store.Append(t.Context(), shared.failAfter(1)))
	shared.add(events.WorkflowRetried{Removed: []string{"b"}})

	type by = []projections.Grouping
	ml, err := labels.ParseToRequirements("team=ml")
	require.NoError(t, err)
	check := func() {
		for want, query := range map[string]projections.UsageQuery{
			"ours 3 0, theirs 1 1":                 {},
			"ours/etl 3 0, theirs/cluster:etl 1 1": {By: by{projections.ByTemplate}},
			"nightly 3 0":                          {By: by{projections.ByCron}, Namespace: "ours"},
			" 3 0, ml 1 1":                         {By: by{projections.ByLabel("team")}},
			"2029-12 2 1, 2030-01 2 0":             {By: by{projections.ByMonth}},
			"2029-12-31 1 1":                       {By: by{projections.ByDay}, Labels: ml},
			"2030-01-01T00:00:00Z 1 0": {
				By: by{projections.ByHour}, Since: newYearsEve.Add(time.Hour), Until: newYearsEve.Add(2 * time.Hour),
			},
		} {
			assert.Equal(t, want, strings.Join(coreHours(t, store, query), ", "))
		}
		requireSound(t, store)
	}
	check()

	postgrestest.Exec(t, url, "DELETE FROM usage WHERE namespace = 'theirs'; UPDATE usage SET hour = hour + '1 day'")
	problems, _ := verify(t, store)
	assert.ElementsMatch(t, []string{
		"a: its listing disagrees with its events: usage", "b: its listing disagrees with its events: usage",
	}, problems)
	_, err = store.Integrity.Rebuild(t.Context(), nil)
	require.NoError(t, err)
	check()

	nightly.add(events.WorkflowDeleted{})
	check()
	_, err = store.Purge(t.Context(), nightly.UID, "admin", "")
	require.NoError(t, err)
	assert.Equal(t, []string{"theirs 1 1"}, coreHours(t, store, projections.UsageQuery{}))
	requireSound(t, store)
}

func TestAnAppendThatLosesARaceWritesNoUsage(t *testing.T) {
	store, err := postgres.Open(t.Context(), postgrestest.NewDatabase(t))
	require.NoError(t, err)
	defer store.Close()
	winner := startCore(t, store, "ours", "a", nil)
	loser := *winner
	loser.history = append([]events.Record{}, winner.history...)
	require.NoError(t, store.Append(t.Context(), winner.failAfter(1)))
	require.ErrorIs(t, store.Append(t.Context(), loser.failAfter(5)), controller.ErrConflict)
	assert.Equal(t, []string{"ours 1 0"}, coreHours(t, store, projections.UsageQuery{}))
}
