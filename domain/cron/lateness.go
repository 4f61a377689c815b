package cron

import (
	"fmt"
	"slices"
	"time"

	"github.com/wakeline/wakeline/domain/explain"
	"github.com/wakeline/wakeline/domain/expression"
	"github.com/wakeline/wakeline/domain/moment"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
)

// A tick gets its due time when it comes. If it starts a run, the run takes that over. Until then the tick is among
// Unrun, and the cron says that it is late.

const (
	// maxUnrun bounds the ticks that are watched for their due time. One that comes while there are so many has none.
	maxUnrun = 10_000

	// ReasonSuspended is why a withheld tick has no run.
	ReasonSuspended = "the cron was suspended"
	reasonWaiting   = "it has not been able to start its run"
)

// newTick is the tick of a scheduled time that has just come.
func (s *State) newTick(scheduled time.Time) events.Tick {
	tick := events.Tick{ScheduledTime: scheduled}
	if len(s.Unrun) < maxUnrun {
		tick.Due = s.dueOf(scheduled)
	}
	return tick
}

// RunDue gives the due time of the run that a tick is about to start, and whether the tick has been late already. A
// backfill comes after the fact, so it has only the due time that its tick is still waiting for, if any.
func (s *State) RunDue(tick events.Tick, now time.Time) (due events.Due, wasLate bool) {
	if at := s.placeOfUnrun(tick.ScheduledTime); at >= 0 {
		return s.Unrun[at].Due, false
	}
	if s.isBackfill(tick) {
		return events.Due{}, false
	}
	due = s.dueOf(tick.ScheduledTime)
	hasWaited := !tick.ScheduledTime.After(s.Cursor)
	return due, hasWaited && moment.Reached(due.At, now)
}

// SetDue gives its due time to the run that a tick is about to start. A finish-within that the run has from elsewhere,
// such as its template, counts from the scheduled time too.
func (s *State) SetDue(run *events.WorkflowSubmitted, tick events.Tick, now time.Time) {
	if s.isBackfill(tick) {
		run.FinishWithin = ""
	}
	due, wasLate := s.RunDue(tick, now)
	run.Due, run.Late = due.OrEarlier(spec.DueWithin(tick.ScheduledTime, run.FinishWithin)), wasLate
}

func (s *State) isBackfill(tick events.Tick) bool {
	queued := slices.IndexFunc(s.Backlog, func(q Queued) bool { return q.Time.Equal(tick.ScheduledTime) })
	return s.isWaitingBackfill(tick) || (tick.FromBacklog && queued >= 0 && s.Backlog[queued].Parallelism > 0)
}

func (s *State) placeOfUnrun(scheduled time.Time) int {
	return slices.IndexFunc(s.Unrun, func(tick events.UnrunTick) bool { return tick.ScheduledTime.Equal(scheduled) })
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

func (s *State) withholdTicks(journal *events.Journal, now time.Time) {
	for range ticksPerDecision {
		next := s.nextWithheld()
		if !moment.Reached(next, now) {
			return
		}
		journal.EmitAs(s.Actor(), events.CronTickWithheld{Tick: s.newTick(next)})
	}
}

// firstDue is the tick that will be late first, or zero.
func (s *State) firstDue() events.UnrunTick {
	if len(s.Unrun) == 0 || s.Corrupt {
		return events.UnrunTick{}
	}
	return slices.MinFunc(s.Unrun, func(a, b events.UnrunTick) int { return a.Due.At.Compare(b.Due.At) })
}

func (s *State) noteLateTicks(journal *events.Journal, now time.Time) {
	for range ticksPerDecision {
		tick := s.firstDue()
		if !moment.Reached(tick.Due.At, now) {
			return
		}
		journal.EmitAs(s.Actor(), events.CronTickLate{ScheduledTime: tick.ScheduledTime, Due: tick.Due, Reason: tick.Reason})
	}
}

// watch is for each tick that is dealt with. What became of it follows in applyLateness.
func (s *State) watch(tick events.Tick) {
	if !tick.Due.At.IsZero() && s.placeOfUnrun(tick.ScheduledTime) < 0 {
		s.Unrun = append(s.Unrun, events.UnrunTick{ScheduledTime: tick.ScheduledTime, Due: tick.Due, Reason: reasonWaiting})
	}
}

func (s *State) applyLateness(event events.Event) {
	switch e := event.(type) {
	case events.CronTickFired:
		s.unwatch(e.ScheduledTime)
		if !e.ScheduledTime.Before(s.Late.ScheduledTime) {
			s.Late = events.UnrunTick{}
		}
	case events.CronTickSkipped:
		s.noteWhyUnrun(e.Tick, "it was skipped: "+e.Reason)
		if e.Cause == events.CauseWhenFalse {
			s.unwatch(e.ScheduledTime)
		}
	case events.CronTickMissed:
		s.noteWhyUnrun(e.Tick, "it was missed: "+e.Reason)
	case events.CronTickFailed:
		s.noteWhyUnrun(e.Tick, "its run could not be submitted: "+e.Error)
	case events.CronTickQueued:
		s.noteWhyUnrun(e.Tick, "it waits in the backlog: "+e.Reason)
	case events.CronTickWithheld:
		s.settle(e.Tick)
		s.noteWhyUnrun(e.Tick, ReasonSuspended)
	case events.CronTickLate:
		s.unwatch(e.ScheduledTime)
		s.Late = events.UnrunTick{ScheduledTime: e.ScheduledTime, Due: e.Due, Reason: e.Reason}
	}
}

func (s *State) noteWhyUnrun(tick events.Tick, reason string) {
	if at := s.placeOfUnrun(tick.ScheduledTime); at >= 0 {
		s.Unrun[at].Reason = expression.Abbreviate(reason)
	}
}

func (s *State) unwatch(scheduled time.Time) {
	if at := s.placeOfUnrun(scheduled); at >= 0 {
		s.Unrun = slices.Delete(s.Unrun, at, at+1)
	}
	if len(s.Unrun) == 0 {
		s.Unrun = nil
	}
}

// LateTick is the last tick that was late without a run. It is nil once a run has started since, or the cron has no
// deadline any more.
func (s *State) LateTick() *events.UnrunTick {
	if s.Late.ScheduledTime.IsZero() || !s.Live || s.Manifest == nil || !s.Manifest.HasDeadline() {
		return nil
	}
	return new(s.Late)
}

func (s *State) explainLateness() (waits []explain.Wait) {
	if late := s.LateTick(); late != nil {
		waits = append(waits, explain.Wait{
			For: fmt.Sprintf("a run: the tick of %s is late (%s), because %s",
				late.ScheduledTime.Format(time.RFC3339), late.Due.Rule, late.Reason),
			Since: late.Due.At, Trouble: true,
		})
	}
	if next := s.firstDue(); !next.Due.At.IsZero() {
		waits = append(waits, explain.Wait{
			For: fmt.Sprintf("a run of the tick of %s, which has none because %s",
				next.ScheduledTime.Format(time.RFC3339), next.Reason),
			Since: next.ScheduledTime, Next: fmt.Sprintf("it is late (%s)", next.Due.Rule), At: next.Due.At,
		})
	}
	return waits
}
