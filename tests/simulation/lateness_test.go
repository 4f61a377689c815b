package simulation

import (
	"context"
	"time"

	"github.com/wakeline/wakeline/domain/cron"
	"github.com/wakeline/wakeline/domain/moment"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

func (s storePort) Successes(_ context.Context, family projections.Family, limit int) ([]projections.Listing, error) {
	return callStore(s, func() ([]projections.Listing, error) { return s.store.Successes(ctx, family, limit) })
}

// addDeadline gives some workflows and crons a deadline that warns.
func (w *world) addDeadline(kind events.Kind, annotations map[string]string) {
	if w.chance(0.4) {
		annotations[spec.AnnotationFinishWithin] = pick(w, "2s", "15s", "50s")
	}
	if kind == events.KindCron && w.chance(0.3) {
		annotations[spec.AnnotationFinishBy] = pick(w, "00:02:30", "01:02:30")
	}
}

// suspendForGood also takes the deadlines away, since a suspended cron's ticks go on being late.
func suspendForGood(state *cron.State, now time.Time) (events.Event, error) {
	if !state.Manifest.HasDeadline() {
		return cron.Suspend(state, now)
	}
	manifest := *state.Manifest
	manifest.Metadata.Annotations, manifest.Spec.Suspend = spec.Union(manifest.Metadata.Annotations), true
	delete(manifest.Metadata.Annotations, spec.AnnotationFinishWithin)
	delete(manifest.Metadata.Annotations, spec.AnnotationFinishBy)
	return cron.Define(&manifest)(state, now)
}

// checkLateRun sees that a workflow is late once for each due time that it has missed, and never otherwise.
func (w *world) checkLateRun(history []events.Record) {
	var awaited time.Time
	for _, record := range history {
		switch e := record.Event.(type) {
		case events.WorkflowSubmitted:
			if !e.Late {
				awaited = e.Due.At
			}
			if e.Estimate != nil {
				w.counts["(runs with an estimate)"]++
			}
		case events.WorkflowRetried:
			awaited = e.Due.At
		case events.WorkflowDeleted:
			awaited = time.Time{}
		case events.WorkflowLate:
			w.checkLateInTime(awaited, history[0].Time, record)
			awaited = time.Time{}
		case events.WorkflowSucceeded, events.WorkflowFailed, events.WorkflowErrored:
			if moment.Reached(awaited, record.Time) {
				w.fail("never silent: a run that was due at %s ended at %s, and was not late", awaited, record.Time)
			}
			awaited = time.Time{}
		}
	}
}

// checkLateInTime takes from when the lateness could have been said at the earliest.
func (w *world) checkLateInTime(due, from time.Time, record events.Record) {
	isSlow := w.calm && record.Time.Sub(due) > time.Second && record.Time.Sub(from) > time.Second
	if !moment.Reached(due, record.Time) || isSlow {
		w.fail("%s came at %s, for the due time %s", events.Name(record.Event), record.Time, due)
	}
}

// checkLateTicks sees that a tick with a due time starts a run that has it, or is late itself, and never both.
func (w *world) checkLateTicks(history []events.Record) {
	state := cron.New(events.Stream{})
	awaited, wasLate := map[time.Time]time.Time{}, map[time.Time]bool{}
	await := func(tick events.Tick) {
		if !tick.Due.At.IsZero() && awaited[tick.ScheduledTime].IsZero() {
			awaited[tick.ScheduledTime] = tick.Due.At
			delete(wasLate, tick.ScheduledTime) // It comes again after the clock has gone back.
		}
	}
	for _, record := range history {
		switch e := record.Event.(type) {
		case events.CronTickMissed:
			await(e.Tick)
		case events.CronTickFailed:
			await(e.Tick)
		case events.CronTickQueued:
			await(e.Tick)
		case events.CronTickWaiting:
			await(e.Tick)
		case events.CronTickWithheld:
			await(e.Tick)
		case events.CronTickSkipped:
			await(e.Tick)
			if e.Cause == events.CauseWhenFalse {
				delete(awaited, e.ScheduledTime)
			}
		case events.CronTickFired:
			await(e.Tick)
			w.checkRunTookOver(e, awaited[e.ScheduledTime], wasLate[e.ScheduledTime])
			delete(awaited, e.ScheduledTime)
		case events.CronTickLate:
			w.checkLateInTime(awaited[e.ScheduledTime], e.ScheduledTime, record)
			delete(awaited, e.ScheduledTime)
			wasLate[e.ScheduledTime] = true
		}
		for scheduled, due := range awaited {
			if w.calm && record.Time.Sub(due) > time.Second {
				w.fail("never silent: the tick of %s had no run, and was not late", scheduled)
			}
		}
		state.Apply(record)
		if !state.Manifest.HasDeadline() {
			clear(awaited)
		}
	}
}

func (w *world) checkRunTookOver(fired events.CronTickFired, due time.Time, wasLate bool) {
	history := w.history(fired.Run.UID)
	if len(history) == 0 {
		return // checkTicks tells.
	}
	run := history[0].Event.(events.WorkflowSubmitted)
	if within := spec.DueWithin(fired.ScheduledTime, run.FinishWithin).At; !within.IsZero() && within.Before(due) {
		due = within // The cron has been given a finish-within while the tick waited.
	}
	// After the clock has gone back, a run may take over what its time was due by when it was first missed.
	if !due.IsZero() && (!run.Due.At.Equal(due) || run.Late) && !w.database.clockJumped {
		w.fail("%s is due at %s, and its tick was at %s", fired.Run.Name, run.Due.At, due)
	}
	if wasLate && !run.Late && moment.Reached(run.Due.At, history[0].Time) {
		w.fail("%s is late, and so was its tick", fired.Run.Name)
	}
}
