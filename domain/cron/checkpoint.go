package cron

import (
	"slices"

	"github.com/wakeline/wakeline/events"
)

// Checkpoint is all in the state that its ticks and runs have made, for a history that is to lose their events.
func (s *State) Checkpoint() *events.CronCheckpoint {
	saved := &events.CronCheckpoint{
		Cursor: s.Cursor, LastScheduled: s.LastScheduled, Succeeded: s.Succeeded, Failed: s.Failed,
		Idle: events.IdleTicks(s.Idle), Unrun: slices.Clone(s.Unrun), Late: s.Late, LastRun: s.LastRun,
		Waiting: slices.Clone(s.Waiting),
	}
	for _, run := range s.Active {
		saved.Active = append(saved.Active, events.ActiveRun(run))
	}
	for _, run := range s.Kept {
		saved.Kept = append(saved.Kept, events.KeptRun(run))
	}
	for _, tick := range s.Backlog {
		saved.Backlog = append(saved.Backlog, events.QueuedTick(tick))
	}
	return saved
}

func (s *State) restore(saved *events.CronCheckpoint) {
	s.Cursor, s.LastScheduled, s.Succeeded, s.Failed = saved.Cursor, saved.LastScheduled, saved.Succeeded, saved.Failed
	s.Idle, s.Active, s.Kept, s.Backlog = Idle(saved.Idle), nil, nil, nil
	s.Unrun, s.Late, s.LastRun = slices.Clone(saved.Unrun), saved.Late, saved.LastRun
	s.Waiting = slices.Clone(saved.Waiting)
	for _, run := range saved.Active {
		s.Active = append(s.Active, ActiveRun(run))
	}
	for _, run := range saved.Kept {
		s.Kept = append(s.Kept, KeptRun(run))
	}
	for _, tick := range saved.Backlog {
		s.Backlog = append(s.Backlog, Queued(tick))
	}
}
