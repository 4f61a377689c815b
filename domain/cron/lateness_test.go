package cron_test

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wakeline/wakeline/domain/cron"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

const withinHalfAnHour = "annotations: {wakeline.io/finish-within: 30m}"

// lateTicks gives each as its time, when that was said, and why.
func (c *clockwork) lateTicks() (late []string) {
	for _, record := range c.history {
		if e, isLate := record.Event.(events.CronTickLate); isLate {
			late = append(late, e.ScheduledTime.Format("15:04 ")+record.Time.Format("15:04 ")+e.Reason)
		}
	}
	return late
}

func TestFinishByIsOnTheClocksOfTheCronsZone(t *testing.T) {
	const paris = "timezone: Europe/Paris, "
	for name, c := range map[string]struct{ settings, by, tick, want string }{
		"the same day":       {paris + "schedules: ['0 2 * * *']", "06:00", "2030-01-05 01:00:00", "2030-01-05 05:00:00"},
		"the next day":       {paris + "schedules: ['0 22 * * *']", "6:00", "2030-01-05 21:00:00", "2030-01-06 05:00:00"},
		"at the tick itself": {"schedules: ['0 6 * * *']", "06:00", "2030-01-05 06:00:00", "2030-01-06 06:00:00"},
		"with seconds":       {"schedules: ['@every 1s']", "06:00:30", "2030-01-05 06:00:00", "2030-01-05 06:00:30"},
		"a short night":      {paris + "schedules: ['0 22 * * *']", "06:00", "2030-03-30 21:00:00", "2030-03-31 04:00:00"},
		"a long night":       {paris + "schedules: ['0 22 * * *']", "06:00", "2030-10-26 20:00:00", "2030-10-27 05:00:00"},
		"a skipped time":     {paris + "schedules: ['0 22 * * *']", "02:30", "2030-03-30 21:00:00", "2030-03-31 01:00:00"},
		"a repeated time":    {paris + "schedules: ['0 22 * * *']", "02:30", "2030-10-26 20:00:00", "2030-10-27 00:30:00"},
		"in the second pass": {paris + "schedules: ['15 * * * *']", "02:30", "2030-10-27 01:15:00", "2030-10-27 01:30:00"},
		"past the first":     {paris + "schedules: ['45 * * * *']", "02:30", "2030-10-27 00:45:00", "2030-10-28 01:30:00"},
		"west of Greenwich": {
			"timezone: America/New_York, schedules: ['0 22 * * *']", "02:30", "2030-03-10 03:00:00", "2030-03-10 07:00:00",
		},
		"the schedule's zone": {
			"schedules: ['CRON_TZ=Asia/Tokyo 0 2 * * *']", "06:00", "2030-01-04 17:00:00", "2030-01-04 21:00:00",
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := start(t, "00:00:00", "annotations: {wakeline.io/finish-by: '"+c.by+"'}", c.settings)
			due, _ := w.RunDue(events.Tick{ScheduledTime: w.parse(c.tick)}, w.parse(c.tick))
			assert.Equal(t, c.want, due.At.Format(time.DateTime))
		})
	}
}

func TestTheEarlierOfTwoDeadlinesHolds(t *testing.T) {
	c := start(t, "00:10:00", "annotations: {wakeline.io/finish-within: 90m, wakeline.io/finish-by: '03:00'}", hourly)
	c.runUntil("02:00:00")
	assert.Equal(t, events.Due{At: c.parse("02:30:00"), Rule: "finish-within: 90m"}, c.Active[0].Due)
	assert.Equal(t, events.Due{At: c.parse("03:00:00"), Rule: "finish-by: 03:00 UTC"}, c.Active[1].Due)
}

func TestATickThatNeverRanIsLateOnceAtItsDueTime(t *testing.T) {
	c := start(t, "00:10:00", withinHalfAnHour, hourly+"concurrencyPolicy: Forbid")
	c.runUntil("02:29:59")
	assert.Empty(t, c.lateTicks(), "the tick that ran is its run's affair")
	c.runUntil("02:59:00")
	c.finishOldest(events.Succeeded)
	assert.NotNil(t, c.LateTick())
	c.downUntil("03:20:00")
	c.runUntil("04:10:00")
	assert.Nil(t, c.LateTick(), "a later tick has run")
	c.command(cron.Suspend)
	c.runUntil("06:10:00")
	c.command(cron.Resume)
	c.runUntil("06:50:00")
	assert.Equal(t, []string{
		"02:00 02:30 it was skipped: concurrencyPolicy is Forbid, and c-1893459600 is still active",
		"03:00 03:30 it was missed: noticed 20m0s late, and a tick may start 1m0s late",
		"05:00 05:30 the cron was suspended", "06:00 06:30 the cron was suspended",
	}, c.lateTicks())
	assert.True(t, c.Explain()[0].Trouble)
	assert.Contains(t, c.Explain()[0].For, "the tick of 2030-01-01T06:00:00Z is late (finish-within: 30m)")
}

func TestARefusedTickIsLate(t *testing.T) {
	c := start(t, "00:10:00", withinHalfAnHour, hourly)
	c.now = c.parse("01:00:00")
	tick, _ := c.Due(c.now)
	c.history = append(c.history, c.Settle(c.now, cron.Launch{Tick: tick, Error: "no such template"})...)
	c.runUntil("01:45:00")
	assert.Equal(t, []string{"01:00 01:30 its run could not be submitted: no such template"}, c.lateTicks())
}

func TestTicksThatNobodyExpectsAreNotLate(t *testing.T) {
	unwanted := start(t, "00:10:00", withinHalfAnHour, hourly+"when: 'false'")
	unwanted.runUntil("03:50:00")
	assert.Empty(t, unwanted.lateTicks())

	deleted := start(t, "00:10:00", withinHalfAnHour, hourly+"suspend: true")
	deleted.runUntil("01:10:00")
	deleted.command(cron.Delete)
	assert.Zero(t, deleted.NextWake(deleted.now))

	// It costs nothing without a deadline, and one that is added does not reach back.
	idle := start(t, "00:10:00", "", hourly+"suspend: true")
	assert.Zero(t, idle.NextWake(idle.now))
	idle.downUntil("05:10:00")
	idle.command(cron.Define(idle.manifest(withinHalfAnHour, hourly+"suspend: true")))
	idle.runUntil("06:50:00")
	assert.Equal(t, []string{"06:00 06:30 the cron was suspended"}, idle.lateTicks())
}

func TestARunFromTheBacklogTakesOverItsTicksDueTime(t *testing.T) {
	c := start(t, "00:10:00", "annotations: {wakeline.io/finish-within: 30m, wakeline.io/catch-up: 'true'}", hourly)
	c.now = c.parse("02:10:00")
	c.history = append(c.history, c.Decide(c.now, nil)...)
	assert.Len(t, c.lateTicks(), 1)
	due, wasLate := c.RunDue(events.Tick{ScheduledTime: c.parse("01:00:00"), FromBacklog: true}, c.now)
	assert.Equal(t, []any{c.parse("01:30:00"), true}, []any{due.At, wasLate})
	due, wasLate = c.RunDue(events.Tick{ScheduledTime: c.parse("02:00:00"), FromBacklog: true}, c.now)
	assert.Equal(t, []any{c.parse("02:30:00"), false}, []any{due.At, wasLate})
}

func TestABackfillIsLateOnlyForATickThatStillCouldBeInTime(t *testing.T) {
	c := start(t, "00:10:00", withinHalfAnHour, hourly+"suspend: true")
	c.runUntil("02:10:00")
	c.command(cron.Backfill{Start: c.parse("01:00:00"), Parallelism: 2}.Command)
	due, wasLate := c.RunDue(events.Tick{ScheduledTime: c.parse("01:00:00"), FromBacklog: true}, c.now)
	assert.Equal(t, []any{events.Due{}, false}, []any{due, wasLate})
	due, _ = c.RunDue(events.Tick{ScheduledTime: c.parse("02:00:00"), FromBacklog: true}, c.now)
	assert.Equal(t, c.parse("02:30:00"), due.At)
	c.runUntil("02:50:00")
	assert.Len(t, c.lateTicks(), 1)
}

func TestACheckpointKeepsWhatIsLateAndWhatWillBe(t *testing.T) {
	c := start(t, "00:10:00", withinHalfAnHour, hourly)
	c.runUntil("01:10:00")
	c.finishOldest(events.Failed)
	c.command(cron.Suspend)
	c.runUntil("03:10:00")
	restored := projections.Fold(cron.New(c.Stream), slices.Clone(c.history[:1]))
	restored.Apply(events.Record{Event: events.Checkpoint{Cron: c.Checkpoint()}})
	require.Len(t, restored.Unrun, 1)
	assert.Equal(t, []any{c.Unrun, c.Late, c.LastRun}, []any{restored.Unrun, restored.Late, restored.LastRun})
}

func TestTheLastRunIsThatOfTheLatestTick(t *testing.T) {
	c := start(t, "05:10:00", "", hourly)
	c.runUntil("06:10:00")
	c.finishOldest(events.Failed)
	failed := c.LastRun
	c.command(cron.Backfill{Start: c.parse("01:00:00"), End: c.parse("01:00:00")}.Command)
	c.look()
	c.finishOldest(events.Succeeded)
	assert.Equal(t, []any{events.Failed, c.parse("06:00:00")}, []any{c.LastRun.Phase, c.LastRun.ScheduledTime})

	c.runs[failed.UID] = cron.RunStatus{Phase: events.Running, Live: true}
	c.look()
	assert.Equal(t, events.Running, c.LastRun.Phase)
	c.finishOldest(events.Succeeded)
	assert.Equal(t, []any{failed.Run, events.Succeeded}, []any{c.LastRun.Run, c.LastRun.Phase})
}
