package cron_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wakeline/wakeline/domain/cron"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

// clockwork does the caller's duties, on a fake clock.
type clockwork struct {
	*testing.T
	*cron.State
	now     time.Time
	runs    map[string]cron.RunStatus
	history []events.Record
	told    int
	// awaited is the one other cron that there is, and cycle what a search would find.
	awaited *clockwork
	cycle   []string
}

func start(t *testing.T, at, metadata, settings string) *clockwork {
	c := &clockwork{T: t, State: cron.New(events.Stream{UID: "uid", Name: "c"}), runs: map[string]cron.RunStatus{}}
	c.now = c.parse(at)
	c.command(cron.Define(c.manifest(metadata, settings)))
	return c
}

func (c *clockwork) manifest(metadata, settings string) *spec.CronWorkflow {
	documents, err := spec.ReadDocuments(fmt.Appendf(nil, "{metadata: {%s}, spec: {%s}}", metadata, settings))
	require.NoError(c, err)
	manifest := &spec.CronWorkflow{}
	require.NoError(c, documents[0].Decode(manifest).Err())
	return manifest
}

// parse reads a time in UTC, on 1 January 2030 unless it has a date.
func (c *clockwork) parse(text string) time.Time {
	parsed, err := time.Parse(time.DateTime, "2030-01-01 "[:max(0, len(time.DateTime)-len(text))]+text)
	require.NoError(c, err)
	return parsed
}

func (c *clockwork) command(command cron.Command) {
	records, err := c.Execute(c.now, "user", command)
	require.NoError(c, err)
	c.history = append(c.history, records...)
}

func (c *clockwork) look() {
	for again := true; again; again = c.NextWake(c.now).Equal(c.now) {
		c.history = append(c.history, c.Decide(c.now, c.runs)...)
		c.history = append(c.history, c.Release(c.now, c.sight())...)
		if tick, due := c.Due(c.now); due {
			_, ran := c.runs[c.RunFor(tick).UID]
			c.history = append(c.history, c.Settle(c.now, cron.Launch{Tick: tick, AlreadyRan: ran})...)
			if !ran {
				c.runs[c.RunFor(tick).UID] = cron.RunStatus{Phase: events.Running, Live: true}
			}
		}
	}
}

// runUntil wakes the cron whenever it asks. downUntil does not.
func (c *clockwork) runUntil(text string) []string {
	for wake := c.NextWake(c.now); !wake.IsZero() && !wake.After(c.parse(text)); wake = c.NextWake(c.now) {
		c.now = wake
		c.look()
	}
	return c.downUntil(text)
}

func (c *clockwork) downUntil(text string) []string {
	c.now = c.parse(text)
	c.look()
	return c.news()
}

func (c *clockwork) finishOldest(phase events.Phase) []string {
	c.runs[c.Active[0].UID] = cron.RunStatus{Phase: phase, FinishedAt: c.now, Live: true}
	c.look()
	return c.news()
}

// news gives the ticks since it was last called.
func (c *clockwork) news() (ticks []string) {
	for _, record := range c.history[c.told:] {
		var tick events.Tick
		require.NoError(c, json.Unmarshal(projections.EntryOf(record).Data, &tick))
		if strings.HasPrefix(events.Name(record.Event), "CronTick") {
			ticks = append(ticks, strings.TrimPrefix(events.Name(record.Event), "CronTick")+tick.ScheduledTime.Format(" 15:04"))
		}
	}
	c.told = len(c.history)
	return ticks
}

const hourly = "schedules: ['0 * * * *'], "

func TestSchedules(t *testing.T) {
	for name, c := range map[string]struct {
		settings, from, until string
		want                  []string
	}{
		"a time in two schedules runs once": {"schedules: ['0 * * * *', '*/30 1 * * *']", "00:10:00", "02:10:00", []string{"Fired 01:00", "Fired 01:30", "Fired 02:00"}},
		"an interval keeps its own beat":    {"schedules: ['@every 50m', '0 1 * * *']", "00:00:00", "02:00:00", []string{"Fired 00:50", "Fired 01:00", "Fired 01:40"}},
		"a skipped local time does not run": {"schedules: ['30 2 * * *'], timezone: America/New_York", "2030-03-09 00:00:00", "2030-03-12 00:00:00", []string{"Fired 07:30", "Fired 06:30"}},
		"a repeated local time runs twice":  {"schedules: ['30 1 * * *'], timezone: America/New_York", "2030-11-03 00:00:00", "2030-11-04 00:00:00", []string{"Fired 05:30", "Fired 06:30"}},
		"when keeps it to once": {`schedules: ['30 1 * * *'], timezone: America/New_York,
			when: "{{=cronworkflow.lastScheduledTime == nil || (now() - cronworkflow.lastScheduledTime).Seconds() > 7200}}"`,
			"2030-11-03 00:00:00", "2030-11-04 00:00:00", []string{"Fired 05:30", "Skipped 06:30"}},
	} {
		assert.Equal(t, c.want, start(t, c.from, "", c.settings).runUntil(c.until), name)
	}
}

func TestEveryMissedTickIsRecorded(t *testing.T) {
	for settings, want := range map[string][]string{
		"":                              {"Missed 01:00", "Missed 02:00", "Missed 03:00"},
		"startingDeadlineSeconds: 600":  {"Missed 01:00", "Missed 02:00", "Fired 03:00"},
		"startingDeadlineSeconds: 9999": {"Missed 01:00", "Missed 02:00", "Fired 03:00"},
	} {
		assert.Equal(t, want, start(t, "00:30:00", "", hourly+settings).downUntil("03:05:00"), settings)
	}
	assert.Equal(t, []string{"Fired 01:00"}, start(t, "00:30:00", "", hourly).downUntil("01:00:59"), "a restart loses no tick")
	assert.Equal(t, []string{"Fired 01:00"}, start(t, "00:30:00", "", hourly+"startingDeadlineSeconds: 0").downUntil("01:00:02"))
}

func TestCatchUpRunsEveryMissedTickInOrder(t *testing.T) {
	c := start(t, "00:30:00", "annotations: {wakeline.io/catch-up: 'true'}", hourly+"concurrencyPolicy: Forbid")
	assert.Equal(t, []string{"Queued 01:00", "Queued 02:00", "Fired 01:00"}, c.downUntil("02:30:00"))
	assert.Equal(t, []string{"Queued 03:00"}, c.runUntil("03:30:00"))
	assert.Equal(t, []string{"Fired 02:00"}, c.finishOldest(events.Failed))
	assert.Equal(t, []string{"Fired 03:00"}, c.finishOldest(events.Succeeded))
	assert.Empty(t, c.finishOldest(events.Succeeded))
	assert.Equal(t, []string{"Fired 04:00"}, c.runUntil("04:00:00"))
}

func TestBackfillSkipsWhatHasRun(t *testing.T) {
	c := start(t, "02:30:00", "", hourly)
	c.runUntil("03:10:00")
	c.command(cron.Backfill{Start: c.parse("00:00:00"), Parallelism: 2}.Command)
	assert.Equal(t, []string{"Fired 00:00", "Fired 01:00"}, c.downUntil("03:10:00"))
	c.finishOldest(events.Succeeded)
	assert.Equal(t, []string{"Fired 02:00"}, c.finishOldest(events.Succeeded))
	assert.Equal(t, []string{"Skipped 03:00"}, c.finishOldest(events.Succeeded))
	_, err := c.Execute(c.now, "user", cron.Backfill{Start: c.now.AddDate(-2, 0, 0)}.Command)
	require.ErrorContains(t, err, "choose a shorter range")
}

func TestConcurrencyPolicies(t *testing.T) {
	forbid := start(t, "00:30:00", "", hourly+"concurrencyPolicy: Forbid")
	assert.Equal(t, []string{"Fired 01:00", "Skipped 02:00"}, forbid.runUntil("02:30:00"))
	forbid.finishOldest(events.Error)
	assert.Equal(t, []string{"Fired 03:00"}, forbid.runUntil("03:00:00"))

	replace := start(t, "00:30:00", "", hourly+"concurrencyPolicy: Replace")
	assert.Equal(t, []string{"Fired 01:00", "Fired 02:00"}, replace.runUntil("02:30:00"))
	assert.Equal(t, []events.Run{replace.Active[0].Run}, replace.ToTerminate(), "never its own new run")
}

func TestHistoryLimitsAndStopStrategy(t *testing.T) {
	c := start(t, "00:30:00", "", hourly+"successfulJobsHistoryLimit: 1, stopStrategy: {expression: 'cronworkflow.failed >= 2'}")
	for i, phase := range []events.Phase{events.Succeeded, events.Failed, events.Succeeded, events.Error} {
		c.runUntil(fmt.Sprintf("%02d:10:00", i+1))
		c.finishOldest(phase)
	}
	assert.Equal(t, []events.Run{c.Kept[1].Run, c.Kept[0].Run}, c.ToDelete())
	assert.Empty(t, c.runUntil("09:00:00"))
	assert.Contains(t, c.Stopped, "cronworkflow.failed >= 2")
}

func TestARetriedRunCountsOnceByItsLastOutcome(t *testing.T) {
	for name, test := range map[string]struct {
		seenRunning       bool
		last              events.Phase
		succeeded, failed int
	}{
		"fails again":                   {true, events.Failed, 0, 1},
		"succeeds":                      {true, events.Succeeded, 1, 0},
		"fails again between two looks": {false, events.Failed, 0, 1},
		"succeeds between two looks":    {false, events.Succeeded, 1, 0},
	} {
		t.Run(name, func(t *testing.T) {
			c := start(t, "00:30:00", "", hourly+"stopStrategy: {expression: 'cronworkflow.failed >= 2'}")
			c.runUntil("01:10:00")
			c.finishOldest(events.Failed)
			run := c.Kept[0].Run
			if test.seenRunning {
				c.runs[run.UID] = cron.RunStatus{Phase: events.Running, Live: true}
				c.downUntil("01:20:00")
				assert.Len(t, c.Active, 1)
				assert.Zero(t, c.Failed)
			}
			c.runs[run.UID] = cron.RunStatus{Phase: test.last, FinishedAt: c.parse("01:30:00"), Live: true}
			c.downUntil("01:30:00")

			assert.Equal(t, [2]int{test.succeeded, test.failed}, [2]int{c.Succeeded, c.Failed})
			assert.Equal(t, []cron.KeptRun{{Run: run, Phase: test.last, FinishedAt: c.now}}, c.Kept)
			assert.Equal(t, []string{"Fired 02:00"}, c.runUntil("02:00:00"))
		})
	}
}

func TestTicksCountAnewAfterASuspensionOrANewSchedule(t *testing.T) {
	c := start(t, "00:30:00", "", hourly)
	c.command(cron.Suspend)
	assert.Empty(t, c.runUntil("05:00:10"))
	c.command(cron.Resume)
	assert.Equal(t, []string{"Fired 06:00"}, c.runUntil("06:40:00"))
	c.command(cron.Define(c.manifest("", "schedules: ['30 * * * *']")))
	assert.Equal(t, []string{"Fired 07:30"}, c.runUntil("08:00:00"))
}

func TestACheckpointFoldsToTheSameState(t *testing.T) {
	c := start(t, "00:00:00", "annotations: {wakeline.io/catch-up: 'true'}", "schedules: ['* * * * *'], timezone: Asia/Tokyo")
	c.downUntil("06:00:00")
	checkpoint, version := projections.OfCron(c.State, 0).Checkpoint, c.Version
	c.finishOldest(events.Succeeded)
	restored := projections.CronFrom(c.Stream, checkpoint)
	require.Equal(t, version, restored.Version)
	assert.Equal(t, c.State, projections.Fold(restored, c.history[version:]))
}
