package cron

import (
	"fmt"
	"slices"
	"time"

	"github.com/wakeline/wakeline/domain/explain"
	"github.com/wakeline/wakeline/domain/expression"
	"github.com/wakeline/wakeline/domain/moment"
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

// lateness watches the ticks that have a due time and no run.
type lateness struct {
	// Unrun are the ticks that will be late unless they run. Late is the last that was, if none has run since.
	Unrun []events.UnrunTick `json:",omitempty"`
	Late  events.UnrunTick   `json:",omitzero"`
}

func (l *lateness) placeOfUnrun(scheduled time.Time) int {
	return slices.IndexFunc(l.Unrun, func(tick events.UnrunTick) bool { return tick.ScheduledTime.Equal(scheduled) })
}

// firstDue is the tick that will be late first, or zero.
func (l *lateness) firstDue() events.UnrunTick {
	if len(l.Unrun) == 0 {
		return events.UnrunTick{}
	}
	return slices.MinFunc(l.Unrun, func(a, b events.UnrunTick) int { return a.Due.At.Compare(b.Due.At) })
}

func (l *lateness) noteLateTicks(journal *events.Journal, actor string, now time.Time) {
	for range ticksPerDecision {
		tick := l.firstDue()
		if !moment.Reached(tick.Due.At, now) {
			return
		}
		journal.EmitAs(actor, events.CronTickLate{ScheduledTime: tick.ScheduledTime, Due: tick.Due, Reason: tick.Reason})
	}
}

// watch is for each tick that is dealt with. What became of it follows in applyLateness.
func (l *lateness) watch(tick events.Tick) {
	if !tick.Due.At.IsZero() && l.placeOfUnrun(tick.ScheduledTime) < 0 {
		l.Unrun = append(l.Unrun, events.UnrunTick{ScheduledTime: tick.ScheduledTime, Due: tick.Due, Reason: reasonWaiting})
	}
}

func (l *lateness) applyLateness(event events.Event) {
	switch e := event.(type) {
	case events.CronTickFired:
		l.unwatch(e.ScheduledTime)
		if !e.ScheduledTime.Before(l.Late.ScheduledTime) {
			l.Late = events.UnrunTick{}
		}
	case events.CronTickSkipped:
		l.noteWhyUnrun(e.Tick, "it was skipped: "+e.Reason)
		if e.Cause == events.CauseWhenFalse {
			l.unwatch(e.ScheduledTime)
		}
	case events.CronTickMissed:
		l.noteWhyUnrun(e.Tick, "it was missed: "+e.Reason)
	case events.CronTickFailed:
		l.noteWhyUnrun(e.Tick, "its run could not be submitted: "+e.Error)
	case events.CronTickQueued:
		l.noteWhyUnrun(e.Tick, "it waits in the backlog: "+e.Reason)
	case events.CronTickWithheld:
		l.noteWhyUnrun(e.Tick, ReasonSuspended)
	case events.CronTickLate:
		l.unwatch(e.ScheduledTime)
		l.Late = events.UnrunTick{ScheduledTime: e.ScheduledTime, Due: e.Due, Reason: e.Reason}
	}
}

func (l *lateness) noteWhyUnrun(tick events.Tick, reason string) {
	if at := l.placeOfUnrun(tick.ScheduledTime); at >= 0 {
		l.Unrun[at].Reason = expression.Abbreviate(reason)
	}
}

func (l *lateness) unwatch(scheduled time.Time) {
	if at := l.placeOfUnrun(scheduled); at >= 0 {
		l.Unrun = slices.Delete(l.Unrun, at, at+1)
	}
	if len(l.Unrun) == 0 {
		l.Unrun = nil
	}
}

// LateTick is the last tick that was late without a run. It is nil once a run has started since, or the cron has no
// deadline any more.
func (l *lateness) LateTick() *events.UnrunTick {
	if l.Late.ScheduledTime.IsZero() {
		return nil
	}
	return new(l.Late)
}

func (l *lateness) explainLateness() (waits []explain.Wait) {
	if late := l.LateTick(); late != nil {
		waits = append(waits, explain.Wait{
			For: fmt.Sprintf("a run: the tick of %s is late (%s), because %s",
				late.ScheduledTime.Format(time.RFC3339), late.Due.Rule, late.Reason),
			Since: late.Due.At, Trouble: true,
		})
	}
	if next := l.firstDue(); !next.Due.At.IsZero() {
		waits = append(waits, explain.Wait{
			For: fmt.Sprintf("a run of the tick of %s, which has none because %s",
				next.ScheduledTime.Format(time.RFC3339), next.Reason),
			Since: next.ScheduledTime, Next: fmt.Sprintf("it is late (%s)", next.Due.Rule), At: next.Due.At,
		})
	}
	return waits
}
