package simulation

import (
	"cmp"
	"slices"
	"time"

	"github.com/wakeline/wakeline/domain/cron"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
)

// checkTicks sees that every minute of a cron's active life is accounted for once, that a scheduled time
// has at most one run, and that under Forbid no two runs overlap.
func (w *world) checkTicks(history []events.Record) {
	state, ran := cron.New(events.Stream{}), map[time.Time]bool{}
	var expected, lastEnd time.Time
	restart := func(at time.Time) { expected = at.Truncate(time.Minute).Add(time.Minute) }
	account := func(tick events.Tick) {
		if !tick.FromBacklog && !tick.Waited {
			if !tick.ScheduledTime.Equal(expected) {
				w.fail("never silent: the tick of %s came where that of %s should", tick.ScheduledTime, expected)
			}
			restart(tick.ScheduledTime)
		}
	}
	for _, record := range history {
		ticking := state.Live && state.SuspendedAt.IsZero() && state.Stopped == ""
		switch e := record.Event.(type) {
		case events.CronCreated, events.CronResumed, events.ClockWentBack:
			restart(record.Time)
		case events.CronUpdated:
			if e.Restarted {
				restart(record.Time)
			}
		case events.CronSuspended, events.CronDeleted:
			if ticking && !expected.After(record.Time) {
				w.fail("never silent: the tick of %s is not in the history", expected)
			}
		case events.CronTickSkipped:
			account(e.Tick)
		case events.CronTickMissed:
			account(e.Tick)
		case events.CronTickFailed:
			account(e.Tick)
		case events.CronTickWaiting:
			account(e.Tick)
		case events.CronTickWithheld:
			account(e.Tick)
		case events.CronTickQueued:
			account(e.Tick)
		case events.CronTickFired:
			account(e.Tick)
			run := w.ledger.workflows[e.Run.UID]
			if run == nil || ran[e.ScheduledTime] {
				w.fail("the tick of %s has no run, or two", e.ScheduledTime)
				return
			}
			if state.Manifest.Spec.ConcurrencyPolicy == spec.ConcurrencyForbid && run.CreatedAt.Before(lastEnd) &&
				!w.database.clockJumped {
				w.fail("%s overlaps another run under Forbid", e.Run.Name)
			}
			firstEnd := run.FinishedAt
			for _, earlier := range slices.Backward(run.EarlierRuns) {
				firstEnd = cmp.Or(earlier.FinishedAt, firstEnd)
			}
			ran[e.ScheduledTime] = true
			if firstEnd.After(lastEnd) {
				lastEnd = firstEnd
			}
		}
		state.Apply(record)
	}
}
