package cron

import (
	"encoding/json"
	"errors"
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
