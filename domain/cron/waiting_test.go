package cron_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wakeline/wakeline/domain/cron"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

// pair is the cron "c", which waits for the cron "up".
type pair struct {
	*clockwork
	up *clockwork
}

func startPair(t *testing.T, upSettings, annotations, settings string) pair {
	p := pair{start(t, "00:10:00", "annotations: {wakeline.io/wait-for: up, "+annotations+"}", settings), start(t, "00:10:00", "", upSettings)}
	p.up.Stream = events.Stream{UID: "up-uid", Name: "up"}
	p.awaited = p.up
	return p
}

// sight does the caller's duties for the ticks that wait.
func (c *clockwork) sight() cron.Sighting {
	seen := cron.Sighting{Own: c.runs, Cycle: c.cycle}
	for _, name := range c.Awaits() {
		awaited := c.Await(name, nil)
		if up := c.awaited; up != nil && up.Stream.Name == name {
			awaited = c.Await(name, up.State)
			awaited.Runs = up.runs
			for _, record := range slices.Backward(up.history) {
				if since := awaited.UnrunSince(); !since.IsZero() && !record.Time.Before(since) {
					awaited.Recall(record.Event)
				}
			}
		}
		seen.Awaited = append(seen.Awaited, awaited)
	}
	return seen
}

func (p pair) until(text string) []string {
	p.up.runUntil(text)
	return p.runUntil(text)
}

// end gives up's run of a time a phase, and the ticks of c that follow.
func (p pair) end(scheduled string, phase events.Phase) []string {
	run := p.up.RunFor(events.Tick{ScheduledTime: p.parse(scheduled)})
	require.Contains(p, p.up.runs, run.UID)
	p.up.runs[run.UID] = cron.RunStatus{Phase: phase, FinishedAt: p.now, Live: true}
	p.up.look()
	p.look()
	return p.news()
}

func (p pair) reason() string { return p.Waiting[0].Reason }

const (
	twoHourly = "schedules: ['0 */2 * * *'], "
	patient   = "wakeline.io/wait-timeout: 12h"
)

func TestATickWaitsForEveryRunOfItsPeriod(t *testing.T) {
	p := startPair(t, hourly, "", twoHourly)
	assert.Equal(t, []string{"Waiting 02:00", "Blocked 02:00"}, p.until("02:30:00"))
	assert.Equal(t, "run up-1893459600 has not finished", p.reason())
	assert.Nil(t, projections.CronTrouble(p.State))
	assert.Empty(t, p.end("02:00:00", events.Succeeded), "what it lacks has not changed, so nothing is written")
	assert.Equal(t, []string{"Released 02:00", "Fired 02:00"}, p.end("01:00:00", events.Succeeded))
	assert.Empty(t, p.Waiting)

	released := p.history[len(p.history)-2].Event.(events.CronTickReleased)
	require.Len(t, released.Runs, 2)
	assert.Equal(t, events.Predecessor{Run: p.up.RunFor(released.Tick), Cron: "up"}, released.Runs[1])
	assert.Equal(t, []string{"Waiting 04:00", "Blocked 04:00"}, p.until("04:00:00"), "the last period's runs do not count")
}

func TestAPeriodWithoutATickOfTheOtherTakesItsLast(t *testing.T) {
	p := startPair(t, "schedules: ['30 0 * * *']", "", hourly)
	p.until("00:40:00")
	p.end("00:30:00", events.Succeeded)
	assert.Equal(t, []string{"Waiting 01:00", "Released 01:00", "Fired 01:00", "Waiting 02:00", "Released 02:00", "Fired 02:00"},
		p.until("02:10:00"))
}

func TestThePeriodBeginsAtTheTickBefore(t *testing.T) {
	for settings, want := range map[string]string{
		hourly:                                   "2030-01-01 00:00:00",
		"schedules: ['@every 7m']":               "2030-01-01 00:10:00",
		"schedules: ['0 3 * * *', '20 0 * * *']": "2029-12-31 03:00:00",
		"schedules: ['0 0 29 2 *']":              "2028-02-29 00:00:00",
		"schedules: ['30 2 11 3 *', '30 2 9,10 3 *'], timezone: America/New_York": "2029-03-10 07:30:00",
	} {
		c := start(t, "00:10:00", "annotations: {wakeline.io/wait-for: up}", settings)
		c.now = c.NextWake(c.now)
		c.look()
		assert.Equal(t, c.parse(want), c.Waiting[0].PeriodStart, settings)
	}
}

func TestAFailedRunIsTroubleUntilARetryMendsIt(t *testing.T) {
	p := startPair(t, hourly, "", hourly)
	p.until("01:05:00")
	assert.Equal(t, []string{"Blocked 01:00"}, p.end("01:00:00", events.Failed))
	trouble := projections.CronTrouble(p.State)
	require.NotNil(t, trouble)
	assert.Equal(t, [2]string{projections.TroubleBlocked, "run up-1893459600 ended as Failed; retry it"}, [2]string{trouble.Kind, trouble.Reason})
	wait := p.Explain()[0]
	assert.Equal(t, []any{true, p.parse("02:00:00")}, []any{wait.Trouble, wait.At})

	assert.Equal(t, []string{"Blocked 01:00"}, p.end("01:00:00", events.Running))
	assert.Nil(t, projections.CronTrouble(p.State))
	assert.Equal(t, []string{"Released 01:00", "Fired 01:00"}, p.end("01:00:00", events.Succeeded))
}

func TestATickGivesUpAtItsTimeout(t *testing.T) {
	for annotations, want := range map[string]string{"wakeline.io/wait-timeout: 20m": "02:20:00", "": "04:00:00"} {
		p := startPair(t, twoHourly, annotations, twoHourly)
		p.until("02:00:00")
		assert.Equal(t, p.parse(want), p.NextWake(p.now))
		assert.Contains(t, p.until(want), "Skipped 02:00")
		assert.Equal(t, events.CauseWaitFailed, p.Idle.Cause)
		assert.Regexp(t, `^it gave up waiting after .*: run up-\d+ has not finished$`, p.Idle.Reason)
		assert.Equal(t, projections.TroubleSkipping, projections.CronTrouble(p.State).Kind)
		assert.Empty(t, p.end("02:00:00", events.Succeeded), "it has had its outcome")
	}
}

func TestWhatATickLacks(t *testing.T) {
	for want, arrange := range map[string]func(pair){
		"there is no cron up": func(p pair) { p.awaited = nil },
		"the tick of 2030-01-01T01:00:00Z of cron up was missed; backfill it": func(p pair) { p.up.downUntil("01:30:00") },
		"the tick of 2030-01-01T01:00:00Z of cron up has no run; backfill it": func(p pair) { p.up.command(cron.Suspend) },
		"cron up has no scheduled time":                                       func(p pair) { p.up.command(cron.Define(p.manifest("", "schedules: [], suspend: true"))) },
	} {
		p := startPair(t, hourly, "", twoHourly)
		arrange(p)
		p.until("02:00:00")
		assert.Equal(t, want, p.reason())
		assert.True(t, p.Waiting[0].Trouble, want)
	}
}

func TestABackfillOfTheOtherMendsAMissedTick(t *testing.T) {
	p := startPair(t, "schedules: ['0 1 * * *']", "", twoHourly)
	p.up.downUntil("01:30:00")
	p.until("02:00:00")
	p.up.command(cron.Backfill{Start: p.parse("01:00:00")}.Command)
	assert.Equal(t, []string{"Blocked 02:00"}, p.until("02:01:00"))
	assert.Equal(t, []string{"Released 02:00", "Fired 02:00"}, p.end("01:00:00", events.Succeeded))
}

func TestATickThatWhenHasSkippedIsNotWaitedFor(t *testing.T) {
	p := startPair(t, hourly+"when: '{{=cronworkflow.lastScheduledTime == nil}}'", "", twoHourly)
	p.until("02:00:00")
	assert.Equal(t, []string{"Released 02:00", "Fired 02:00"}, p.end("01:00:00", events.Succeeded))
}

func TestTooManyTicksAreRefusedAtOnce(t *testing.T) {
	p := startPair(t, "schedules: ['@every 1s']", "", hourly)
	assert.Equal(t, []string{"Waiting 01:00", "Skipped 01:00"}, p.runUntil("01:00:00"))
	assert.Equal(t, "it cannot wait: cron up has more than 1500 ticks in its period", p.Idle.Reason)

	p = startPair(t, hourly, patient, "schedules: ['* * * * *']")
	p.runUntil("01:01:00")
	assert.Len(t, p.Waiting, 50)
	assert.Contains(t, p.Idle.Reason, "50 earlier ticks are still waiting")
}

func TestReleasedTicksHeedTheConcurrencyPolicy(t *testing.T) {
	for policy, want := range map[string]struct {
		fired    bool
		replaced int
	}{"Allow": {true, 0}, "Forbid": {false, 0}, "Replace": {true, 1}} {
		p := startPair(t, hourly, patient, hourly+"concurrencyPolicy: "+policy)
		p.until("02:10:00")
		p.end("01:00:00", events.Succeeded)
		assert.Equal(t, want.fired, slices.Contains(p.end("02:00:00", events.Succeeded), "Fired 02:00"), policy)
		assert.Len(t, p.ToTerminate(), want.replaced, policy)
		if !want.fired {
			assert.Equal(t, []string{"Fired 02:00"}, p.finishOldest(events.Succeeded))
		}
	}

	p := startPair(t, hourly, patient, hourly+"concurrencyPolicy: Replace")
	p.until("02:10:00")
	p.end("02:00:00", events.Succeeded)
	assert.Equal(t, []string{"Released 01:00"}, p.end("01:00:00", events.Succeeded), "an earlier tick replaces no later one")
}

func TestASuspendedCronReleasesNoTick(t *testing.T) {
	p := startPair(t, hourly, "", hourly)
	p.until("01:05:00")
	p.command(cron.Suspend)
	assert.Equal(t, []string{"Blocked 01:00"}, p.end("01:00:00", events.Succeeded))
	p.command(cron.Resume)
	assert.Equal(t, []string{"Released 01:00", "Fired 01:00"}, p.until("01:06:00"))
}

func TestAnEditThatDropsTheOtherReleasesTheTick(t *testing.T) {
	p := startPair(t, hourly, "", hourly)
	p.until("01:05:00")
	p.command(cron.Define(p.manifest("", hourly)))
	assert.Equal(t, []string{"Released 01:00", "Fired 01:00"}, p.until("01:06:00"))
}

func TestABackfillWaitsPeriodByPeriod(t *testing.T) {
	p := startPair(t, hourly, "wakeline.io/finish-within: 1m", hourly)
	backfill := cron.Backfill{Start: p.parse("2029-12-31 23:00:00")}.Command
	p.command(backfill)
	assert.Equal(t, []string{"Waiting 23:00", "Blocked 23:00"}, p.until("00:11:00"))
	due, wasLate := p.RunDue(p.Waiting[0].Tick, p.now)
	assert.True(t, due.At.IsZero() && !wasLate, "a backfill has no deadline")

	p.up.command(backfill)
	p.until("00:12:00")
	assert.Equal(t, []string{"Released 23:00", "Fired 23:00"}, p.end("2029-12-31 23:00:00", events.Succeeded))
	assert.Equal(t, []string{"Waiting 00:00", "Blocked 00:00"}, p.finishOldest(events.Succeeded))

	p.end("2029-12-31 23:00:00", events.Failed)
	p.command(cron.Backfill{Start: p.parse("2029-12-31 23:00:00"), Parallelism: 3}.Command)
	assert.Equal(t, []string{"Waiting 23:00", "Skipped 00:00", "Skipped 23:00"}, p.until("00:13:00"), "one has run, and one waits")
	assert.Len(t, p.Waiting, 1)
}

func TestAWaitingTickCanBeLate(t *testing.T) {
	p := startPair(t, hourly, "wakeline.io/finish-within: 10m", hourly)
	assert.Equal(t, []string{"Waiting 01:00", "Blocked 01:00", "Late 01:00"}, p.until("01:20:00"))
	assert.Equal(t, "it waits for other crons: run up-1893459600 has not finished", p.Late.Reason)
	assert.Equal(t, []string{"Released 01:00", "Fired 01:00"}, p.end("01:00:00", events.Succeeded))
}

func TestACycleIsCut(t *testing.T) {
	awaits := map[string][]string{"c": {"side", "up"}, "up": {"top", "side"}, "top": {"c"}, "side": {"loop"}, "loop": {"side"}, "out": {"c"}}
	assert.Nil(t, cron.CycleThrough("out", awaits), "it only leads into one")

	p := startPair(t, hourly, "", hourly)
	p.cycle = cron.CycleThrough("c", awaits)
	assert.Equal(t, []string{"Waiting 01:00", "Skipped 01:00"}, p.until("01:00:00"))
	assert.Equal(t, cron.Idle{
		Ticks: 1, Since: p.now, Reason: "it would wait in a cycle of crons: c -> up -> top -> c", Cause: events.CauseCycle,
	}, p.Idle)
}

func TestWaitingTicksSurviveATrim(t *testing.T) {
	p := startPair(t, hourly, patient, hourly+"concurrencyPolicy: Forbid")
	p.until("03:10:00")
	for hour := range 2 {
		p.end(fmt.Sprintf("%02d:00:00", hour+1), events.Succeeded)
	}
	require.Len(t, p.Waiting, 2)
	restored := projections.Fold(cron.New(p.Stream), p.history[:1])
	restored.Apply(events.Record{Version: p.Version, Event: events.Checkpoint{Cron: p.Checkpoint()}})
	assert.Equal(t, p.State, restored)
}
