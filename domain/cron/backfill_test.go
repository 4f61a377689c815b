package cron_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wakeline/wakeline/domain/cron"
	"github.com/wakeline/wakeline/events"
)

func TestABackfillLeavesOutTheHoursThatRanBeforeAResumeShiftedThem(t *testing.T) {
	c := start(t, "09:20:00", "", "schedules: ['@every 1h']")
	assert.Equal(t, []string{"Fired 10:20", "Fired 11:20"}, c.runUntil("11:30:00"))
	c.command(cron.Suspend)
	c.downUntil("13:40:00")
	c.command(cron.Resume)

	planned, err := cron.Backfill{Start: c.parse("10:00:00"), End: c.parse("13:00:00")}.Plan(c.State, c.now)
	require.NoError(t, err)
	ran := []events.Run{c.Active[0].Run, c.Active[1].Run, {Name: c.RunFor(events.Tick{ScheduledTime: c.parse("12:40:00")}).Name, UID: "another cron's"}}
	assert.Equal(t, []time.Time{c.parse("12:40:00")}, cron.WithoutThoseRun(c.State, planned.Times, ran))
	first, last := cron.NamesAround(c.State, planned.Times)
	assert.True(t, first < ran[0].Name && ran[2].Name < last, "from %s to %s", first, last)
}

func TestOnlyTheLastTicksBackfillEndsACronsTrouble(t *testing.T) {
	c := start(t, "00:30:00", "", hourly)
	assert.Equal(t, []string{"Missed 01:00", "Missed 02:00"}, c.downUntil("02:30:00"))
	for _, step := range []struct {
		at   string
		idle int
	}{{"01:00:00", 2}, {"02:00:00", 0}} {
		c.command(cron.Backfill{Start: c.parse(step.at), End: c.parse(step.at)}.Command)
		c.look()
		c.finishOldest(events.Succeeded)
		assert.Equal(t, step.idle, c.Idle.Ticks, "after the backfill of %s", step.at)
	}
}
