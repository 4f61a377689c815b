package projections

import (
	"slices"
	"time"

	"github.com/wakeline/wakeline/domain/cron"
	"github.com/wakeline/wakeline/events"
)

// TickOutcome is what became of a scheduled time.
type TickOutcome string

// The outcomes. A tick that ran has its run's phase too.
const (
	TickRan     TickOutcome = "Ran"
	TickSkipped TickOutcome = "Skipped"
	TickMissed  TickOutcome = "Missed"
	TickFailed  TickOutcome = "Not submitted"
	TickQueued  TickOutcome = "Queued"
	TickWaiting TickOutcome = "Waiting"
)

// Tick is one scheduled time of a cron.
type Tick struct {
	events.Tick
	Outcome      TickOutcome
	Reason       string
	Run          events.Run
	Phase        events.Phase
	Began, Ended time.Time
}

// TicksOf gives the last few ticks in the end of a cron's history, the earliest first.
func TicksOf(history []events.Record, limit int) []Tick {
	byTime, byRun := map[int64]*Tick{}, map[events.Run]*Tick{}
	note := func(tick Tick) *Tick {
		byTime[tick.ScheduledTime.UnixNano()] = &tick
		return &tick
	}
	outcomeOf := func(tick events.Tick) TickOutcome {
		if earlier := byTime[tick.ScheduledTime.UnixNano()]; earlier != nil {
			return earlier.Outcome
		}
		return ""
	}
	setPhase := func(run events.Run, phase events.Phase, ended time.Time) {
		if tick := byRun[run]; tick != nil {
			tick.Phase, tick.Ended = phase, ended
		}
	}
	for _, record := range history {
		switch e := record.Event.(type) {
		case events.CronTickFired:
			byRun[e.Run] = note(Tick{
				Tick: e.Tick, Outcome: TickRan, Run: e.Run, Phase: events.Running, Began: record.Time,
			})
		case events.CronTickSkipped:
			// A backfill skips the times that have had their run, or are waiting for it.
			if was := outcomeOf(e.Tick); was != TickRan && (was != TickWaiting || e.Waited) {
				note(Tick{Tick: e.Tick, Outcome: TickSkipped, Reason: e.Reason})
			}
		case events.CronTickMissed:
			note(Tick{Tick: e.Tick, Outcome: TickMissed, Reason: e.Reason})
		case events.CronTickFailed:
			note(Tick{Tick: e.Tick, Outcome: TickFailed, Reason: e.Error})
		case events.CronTickQueued:
			note(Tick{Tick: e.Tick, Outcome: TickQueued, Reason: e.Reason})
		case events.CronTickBlocked:
			note(Tick{Tick: e.Tick, Outcome: TickWaiting, Reason: e.Reason})
		case events.CronTickReleased:
			note(Tick{Tick: e.Tick, Outcome: TickWaiting, Reason: "concurrencyPolicy leaves no room yet"})
		case events.CronTickWithheld:
			note(Tick{Tick: e.Tick, Outcome: TickSkipped, Reason: cron.ReasonSuspended})
		case events.CronTickLate:
			if tick := byTime[e.ScheduledTime.UnixNano()]; tick != nil {
				tick.Reason = "late: " + tick.Reason
			}
		case events.CronRunFinished:
			setPhase(e.Run, e.Phase, e.FinishedAt)
		case events.CronRunRetried:
			setPhase(e.Run, events.Running, time.Time{})
		}
	}
	ticks := make([]Tick, 0, len(byTime))
	for _, tick := range byTime {
		ticks = append(ticks, *tick)
	}
	slices.SortFunc(ticks, func(a, b Tick) int { return a.ScheduledTime.Compare(b.ScheduledTime) })
	return ticks[max(0, len(ticks)-limit):]
}

// NextTicks gives a cron's next times, unless it is suspended, stopped or halted.
func NextTicks(s *cron.State, now time.Time, count int) (times []time.Time) {
	if !s.Live || s.Halted != "" || s.Stopped != "" || !s.SuspendedAt.IsZero() {
		return nil
	}
	for next := s.TickAfter(now); !next.IsZero() && len(times) < count; next = s.TickAfter(next) {
		times = append(times, next)
	}
	return times
}
