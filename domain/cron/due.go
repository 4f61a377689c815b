package cron

import (
	"fmt"
	"slices"
	"time"

	robfig "github.com/robfig/cron/v3"

	"github.com/wakeline/wakeline/domain/moment"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
)

const day = 24 * time.Hour

// newTick is the tick of a scheduled time that has just come.
func (s *State) newTick(scheduled time.Time) events.Tick {
	tick := events.Tick{ScheduledTime: scheduled}
	if len(s.Unrun) < maxUnrun {
		tick.Due = dueOf(s.Manifest, scheduled)
	}
	return tick
}

// RunDue gives the due time of the run that a tick is about to start, and whether the tick has been late already. A
// backfill comes after the fact, so it has only the due time that its tick is still waiting for, if any.
func (s *State) RunDue(tick events.Tick, now time.Time) (due events.Due, wasLate bool) {
	if at := s.placeOfUnrun(tick.ScheduledTime); at >= 0 {
		return s.Unrun[at].Due, false
	}
	if isBackfill(s, tick) {
		return events.Due{}, false
	}
	due = dueOf(s.Manifest, tick.ScheduledTime)
	hasWaited := !tick.ScheduledTime.After(s.Cursor)
	return due, hasWaited && moment.Reached(due.At, now)
}

// SetDue gives its due time to the run that a tick is about to start. A finish-within that the run has from elsewhere,
// such as its template, counts from the scheduled time too.
func (s *State) SetDue(run *events.WorkflowSubmitted, tick events.Tick, now time.Time) {
	if isBackfill(s, tick) {
		run.FinishWithin = ""
	}
	due, wasLate := s.RunDue(tick, now)
	run.Due, run.Late = due.OrEarlier(spec.DueWithin(tick.ScheduledTime, run.FinishWithin)), wasLate
}

func isBackfill(s *State, tick events.Tick) bool {
	queued := slices.IndexFunc(s.Backlog, func(q Queued) bool { return q.Time.Equal(tick.ScheduledTime) })
	return s.isWaitingBackfill(tick) || (tick.FromBacklog && queued >= 0 && s.Backlog[queued].isBackfill())
}

// withholding reports a cron that runs nothing, and whose ticks will be late for it.
func (s *State) withholding() bool {
	return s.Live && !s.Corrupt && !s.SuspendedAt.IsZero() && s.Stopped == "" && s.Manifest.HasDeadline()
}

func (s *State) nextWithheld() time.Time {
	if !s.withholding() {
		return time.Time{}
	}
	return s.TickAfter(s.Cursor)
}

func withholdTicks(s *State, journal *events.Journal, now time.Time) {
	for range ticksPerDecision {
		next := s.nextWithheld()
		if !moment.Reached(next, now) {
			return
		}
		journal.EmitAs(s.Actor(), events.CronTickWithheld{Tick: s.newTick(next)})
	}
}

// dueOf is the earlier of what finish-within and finish-by give for a scheduled time, or zero.
func dueOf(manifest *spec.CronWorkflow, scheduled time.Time) events.Due {
	if !manifest.HasDeadline() {
		return events.Due{}
	}
	within := spec.DueWithin(scheduled, manifest.FinishWithin())
	text := manifest.Metadata.Annotations[spec.AnnotationFinishBy]
	shown, err := spec.ParseFinishBy(text)
	if err != nil {
		return within
	}
	zone := zoneOf(manifest, scheduled)
	by := events.Due{At: nextShowing(shown, scheduled.In(zone)), Rule: fmt.Sprintf("finish-by: %s %s", text, zone)}
	return within.OrEarlier(by)
}

// zoneOf is that of the schedule which has the time, since each can name its own.
func zoneOf(manifest *spec.CronWorkflow, scheduled time.Time) *time.Location {
	for _, text := range manifest.Spec.Schedules {
		schedule, _ := manifest.Spec.ParseSchedule(text) // It was valid when it was stored.
		calendar, isCalendar := schedule.(*robfig.SpecSchedule)
		if isCalendar && calendar.Next(scheduled.Add(-time.Second)).Equal(scheduled) {
			return calendar.Location
		}
	}
	zone, err := time.LoadLocation(manifest.Spec.Timezone)
	if err != nil {
		panic(err) // It was valid when it was stored.
	}
	return zone
}

// nextShowing is when the clocks of after's zone next show a time of day. If they show it twice that day, it is the
// first time that is after. If they skip it, it is when they jump.
func nextShowing(shown time.Duration, after time.Time) time.Time {
	// A reading is what the clocks show, written as if it were UTC.
	offsetAt := func(t time.Time) time.Duration {
		_, seconds := t.In(after.Location()).Zone()
		return time.Duration(seconds) * time.Second
	}
	reading := after.UTC().Add(offsetAt(after))
	wanted := reading.Truncate(day).Add(shown)
	if !wanted.After(reading) {
		wanted = wanted.Add(day)
	}
	var first time.Time
	before, later := offsetAt(wanted.Add(-day)), offsetAt(wanted.Add(day))
	for _, offset := range []time.Duration{before, later} {
		if at := wanted.Add(-offset); offsetAt(at) == offset && at.After(after) {
			first = moment.Earliest(first, at)
		}
	}
	if first.IsZero() {
		first, _ = wanted.Add(-before).In(after.Location()).ZoneBounds()
	}
	return first.UTC()
}
