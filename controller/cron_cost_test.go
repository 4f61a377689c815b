package controller_test

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wakeline/wakeline/controller"
	"github.com/wakeline/wakeline/domain/cron"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/domain/workflow"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

// backfilled has a daily cron with that many runs active, and as many again in its backlog.
func backfilled(t *testing.T, active int) (*site, *cron.State) {
	s := newSite(t, controller.Policy{})
	daily := manifest[spec.CronWorkflow](t, "c", "schedules: ['0 0 * * *'], workflowSpec: {"+waitsForAUser+"}")
	listing, err := s.Crons.Create(t.Context(), controller.Request{}, daily)
	require.NoError(t, err)
	backfill := cron.Backfill{Start: s.now.AddDate(0, 0, -2*active), Parallelism: active}
	_, err = s.Crons.Command(t.Context(), listing.Stream, "user", backfill.Command)
	require.NoError(t, err)
	s.pass(time.Second)
	state, err := controller.LoadCron(t.Context(), s.store, listing.Stream)
	require.NoError(t, err)
	require.Len(t, state.Active, active)
	return s, state
}

func TestOneRunCostsACronTheSameHoweverManyAreActive(t *testing.T) {
	cost := func(active int) (rowsRead, bytesListed int) {
		s, state := backfilled(t, active)
		s.counted.rows = 0
		for _, run := range state.Active[50:60] {
			s.command(events.Stream{UID: run.UID, Kind: events.KindWorkflow, Namespace: "a", Name: run.Name}, workflow.ResumeAll{})
			s.pass(time.Second)
		}
		listing := s.store.Listing(state.Stream.UID)
		var status projections.CronStatus
		require.NoError(t, json.Unmarshal(listing.Status, &status))
		assert.Equal(t, []int{10, active}, []int{status.Succeeded, len(status.Active) + status.MoreActive})

		assert.True(t, projections.LeavesOutRuns(listing))
		require.NoError(t, json.Unmarshal(projections.WholeCron(state).Status, &status))
		assert.Len(t, status.Active, active)
		return s.counted.rows, len(listing.Status)
	}
	rows, bytes := cost(110)
	moreRows, moreBytes := cost(199)
	assert.Equal(t, []int{rows, bytes}, []int{moreRows, moreBytes})
}

func TestACronWritesNothingWhileItsRunsGoOn(t *testing.T) {
	s, _ := backfilled(t, 2)
	s.counted.appends = 0
	s.pass(time.Hour)
	assert.Zero(t, s.counted.appends)
}
