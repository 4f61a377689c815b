package cron

import (
	"errors"
	"fmt"
	"slices"
	"time"

	robfig "github.com/robfig/cron/v3"

	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
)

// Backfill is a range of past ticks to run, both ends included.
type Backfill struct {
	Start time.Time `json:"start"`
	// End is now unless it is set.
	End         time.Time `json:"end,omitzero"`
	Parallelism int       `json:"parallelism,omitempty"`
}

// Command queues the range's ticks.
func (b Backfill) Command(s *State, now time.Time) (events.Event, error) { return b.Plan(s, now) }

// Plan gives the range's ticks, of which there is at least one.
func (b Backfill) Plan(s *State, now time.Time) (none events.CronBackfillRequested, _ error) {
	if b.End.IsZero() {
		b.End = now
	}
	switch {
	case s.Corrupt:
		return none, errors.New(s.Halted)
	case b.Start.IsZero() || b.End.Before(b.Start) || now.Sub(b.Start) > 100*365*24*time.Hour:
		return none, spec.Faults{{Path: "start", Message: "must be a time before end"}}
	case b.End.After(now):
		return none, spec.Faults{{Path: "end", Message: "must not be in the future"}}
	case b.Parallelism < 0 || (b.Parallelism > 1 && !s.allowsOverlap()):
		return none, spec.Faults{{Path: "parallelism", Message: "must be 1, or more if concurrencyPolicy is Allow"}}
	}
	requested := events.CronBackfillRequested{Parallelism: max(1, b.Parallelism)}
	for tick := s.TickAfter(b.Start.Add(-time.Nanosecond)); !tick.IsZero() && !tick.After(b.End); tick = s.TickAfter(tick) {
		requested.Times = append(requested.Times, tick)
		if len(s.Backlog)+len(requested.Times) > MaxBacklog {
			return none, spec.Faults{
				{Path: "start", Message: fmt.Sprintf("a cron can have %d ticks waiting; choose a shorter range", MaxBacklog)},
			}
		}
	}
	if len(requested.Times) == 0 {
		return none, spec.Faults{{Path: "start", Message: "the schedule has no tick in this range"}}
	}
	return requested, nil
}

// CancelBackfill lets the runs that have started go on.
func CancelBackfill(s *State, _ time.Time) (events.Event, error) {
	ticks := TicksToBackfill(s.Backlog)
	if ticks == 0 {
		return nil, nil
	}
	return events.CronBackfillCancelled{Ticks: ticks}, nil
}

// TicksToBackfill counts those that backfills have queued.
func TicksToBackfill(backlog []Queued) (ticks int) {
	for _, queued := range backlog {
		if queued.isBackfill() {
			ticks++
		}
	}
	return ticks
}

// NamesAround bound the names of the runs that could stand for some of the times, which are in order.
func NamesAround(s *State, times []time.Time) (first, last string) {
	reach := reachOfRun(s)
	from, to := events.Tick{ScheduledTime: times[0].Add(-reach)}, events.Tick{ScheduledTime: times[len(times)-1].Add(reach)}
	return s.RunFor(from).Name, s.RunFor(to).Name
}

// WithoutThoseRun leaves out the times that one of the runs stands for, or a tick that is queued already.
func WithoutThoseRun(s *State, times []time.Time, runs []events.Run) []time.Time {
	var taken []time.Time
	for _, run := range runs {
		if at, err := timeInName(s.Stream.Name, run.Name); err == nil && s.RunFor(events.Tick{ScheduledTime: at}) == run {
			taken = append(taken, at)
		}
	}
	for _, queued := range s.Backlog {
		if queued.isBackfill() {
			taken = append(taken, queued.Time)
		}
	}
	slices.SortFunc(taken, time.Time.Compare)
	reach := reachOfRun(s)
	return slices.DeleteFunc(slices.Clone(times), func(at time.Time) bool {
		place, _ := slices.BinarySearchFunc(taken, at.Add(-reach), time.Time.Compare)
		return place < len(taken) && (taken[place].Equal(at) || taken[place].Before(at.Add(reach)))
	})
}

// reachOfRun is how far from its own time a run counts. A resume shifts the times of @every, so each run stands for the
// nearest of them.
func reachOfRun(s *State) time.Duration {
	if declared := s.Manifest.Spec; len(declared.Schedules) == 1 {
		schedule, _ := declared.ParseSchedule(declared.Schedules[0]) // It was valid when it was stored.
		if every, isInterval := schedule.(robfig.ConstantDelaySchedule); isInterval {
			return every.Delay / 2
		}
	}
	return 0
}
