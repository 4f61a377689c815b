package cron

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
)

// MaxBacklog bounds the ticks that wait for a catch-up or a backfill.
const MaxBacklog = 10_000

// Command is something that a user asks for. It gives the event to record, or nil if nothing would change.
type Command func(s *State, now time.Time) (events.Event, error)

// Define creates the cron, or gives it a new version of a valid manifest.
func Define(manifest *spec.CronWorkflow) Command {
	return func(s *State, _ time.Time) (events.Event, error) {
		encoded, err := json.Marshal(manifest)
		if s.Version == 0 || err != nil {
			return events.CronCreated{Manifest: encoded}, err
		}
		if s.Corrupt {
			return nil, errors.New(s.Halted)
		}
		was, next := &s.Manifest.Spec, &manifest.Spec
		rescheduled := !slices.Equal(was.Schedules, next.Schedules) || was.Timezone != next.Timezone
		return events.CronUpdated{Manifest: encoded, Restarted: rescheduled || !s.ticking()}, nil
	}
}

// Suspend pauses the cron.
func Suspend(s *State, _ time.Time) (events.Event, error) {
	if !s.SuspendedAt.IsZero() {
		return nil, nil
	}
	return events.CronSuspended{}, nil
}

// Resume ends a suspension.
func Resume(s *State, _ time.Time) (events.Event, error) {
	if s.SuspendedAt.IsZero() {
		return nil, nil
	}
	if s.Manifest != nil && len(s.Manifest.Spec.Schedules) == 0 {
		return nil, spec.Faults{{Path: "spec.schedules", Message: "needs at least one schedule"}}
	}
	return events.CronResumed{}, nil
}

// Delete removes the cron and then its runs.
func Delete(s *State, _ time.Time) (events.Event, error) {
	if !s.Live {
		return nil, nil
	}
	return events.CronDeleted{}, nil
}

// Backfill is a range of past ticks to run, both ends included.
type Backfill struct {
	Start time.Time `json:"start"`
	// End is now unless it is set.
	End         time.Time `json:"end,omitzero"`
	Parallelism int       `json:"parallelism,omitempty"`
}

// Command queues the range's ticks.
func (b Backfill) Command(s *State, now time.Time) (events.Event, error) {
	if b.End.IsZero() {
		b.End = now
	}
	switch {
	case s.Corrupt:
		return nil, errors.New(s.Halted)
	case b.Start.IsZero() || b.End.Before(b.Start) || now.Sub(b.Start) > 100*365*24*time.Hour:
		return nil, spec.Faults{{Path: "start", Message: "must be a time before end"}}
	case b.End.After(now):
		return nil, spec.Faults{{Path: "end", Message: "must not be in the future"}}
	case b.Parallelism < 0 || (b.Parallelism > 1 && !s.allowsOverlap()):
		return nil, spec.Faults{{Path: "parallelism", Message: "must be 1, or more if concurrencyPolicy is Allow"}}
	}
	requested := events.CronBackfillRequested{Parallelism: max(1, b.Parallelism)}
	for tick := s.TickAfter(b.Start.Add(-time.Nanosecond)); !tick.IsZero() && !tick.After(b.End); tick = s.TickAfter(tick) {
		requested.Times = append(requested.Times, tick)
		if len(s.Backlog)+len(requested.Times) > MaxBacklog {
			return nil, spec.Faults{
				{Path: "start", Message: fmt.Sprintf("a cron can have %d ticks waiting; choose a shorter range", MaxBacklog)},
			}
		}
	}
	if len(requested.Times) == 0 {
		return nil, spec.Faults{{Path: "start", Message: "the schedule has no tick in this range"}}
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

// Execute applies and returns the event of a command.
func (s *State) Execute(now time.Time, actor string, command Command) ([]events.Record, error) {
	event, err := command(s, now)
	if event == nil || err != nil {
		return nil, err
	}
	journal := events.NewJournal(s.Version, now, s.Apply)
	journal.EmitAs(actor, event)
	return journal.Records, nil
}

// Halt records a fault that the caller met while deciding. The next event that is recorded clears it.
func Halt(reason string) Command {
	return func(s *State, _ time.Time) (events.Event, error) {
		if s.Halted != "" {
			return nil, nil
		}
		return events.StreamHalted{Reason: reason}, nil
	}
}
