// Package cron holds the rules of a CronWorkflow. Like package workflow it does no I/O and has no clock.
//
// Every scheduled time ends as exactly one of CronTickFired, CronTickSkipped, CronTickMissed and
// CronTickFailed, perhaps after a stay in the backlog or a wait for other crons. Decide and Release settle
// the ticks that start nothing. For one that should start, Due names it; the caller prepares its run, hands
// the outcome back as Launch, and commits CronTickFired together with the run's first events.
package cron

import (
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
)

// State is a cron's history, folded. It stays small however long that is, and encodes as JSON, so
// that a load can start from a checkpoint.
type State struct {
	Stream          events.Stream
	Version         int
	Live            bool
	CreatedAt       time.Time
	Manifest        *spec.CronWorkflow
	ManifestVersion int

	// Origin is when ticks began to count, and Cursor is the last scheduled time that has been dealt with.
	Origin, Cursor    time.Time
	SuspendedAt       time.Time
	Stopped           string
	LastScheduled     time.Time
	Succeeded, Failed int

	Active  []ActiveRun
	Kept    []KeptRun
	Backlog []Queued
	// Waiting are the ticks that wait for other crons, or have done so and wait for room.
	Waiting []events.WaitingTick `json:",omitempty"`
	// Idle describes the ticks since the last one that ran.
	Idle Idle
	lateness
	LastRun events.LastRun `json:",omitzero"`

	// Halted says why Wakeline has stopped moving the stream. Corrupt is set if its history cannot be read.
	Halted  string
	Corrupt bool

	// checkedAllAt is known to this process alone.
	checkedAllAt time.Time

	// Writable is the format level that the next decision may write. The caller sets it; it is not from the history.
	Writable events.Level `json:"-"`
	// Tip is the caller's too.
	Tip events.Tip `json:"-"`
}

// ActiveRun is a run that has not finished.
type ActiveRun struct {
	events.Run
	events.Tick
	StartedAt time.Time
	Replaced  bool
}

// KeptRun is a finished run that is still live.
type KeptRun struct {
	events.Run
	Phase      events.Phase
	FinishedAt time.Time
}

// Queued is a tick in the backlog.
type Queued struct {
	Time     time.Time
	QueuedAt time.Time
	// Parallelism is set for a backfill. A catch-up goes one at a time.
	Parallelism int
}

func (q Queued) isBackfill() bool { return q.Parallelism > 0 }

// Idle is a series of ticks that started nothing.
type Idle struct {
	Ticks int
	Since time.Time
	// Reason and Cause are the last one's. Error says that it could not be submitted.
	Reason string
	Error  bool
	Cause  events.Cause `json:",omitempty"`
}

// New is the state of a stream before its first event.
func New(stream events.Stream) *State { return &State{Stream: stream, Live: true} }

// Apply folds one record in. A record that cannot be read halts the stream; it can then only be deleted.
func (s *State) Apply(record events.Record) {
	s.Version = record.Version
	if _, isTrim := record.Event.(events.HistoryTrimmed); isTrim {
		return
	}
	if !s.Corrupt {
		s.Halted = ""
	}
	switch e := record.Event.(type) {
	case events.Unreadable:
		s.Halted, s.Corrupt = fmt.Sprintf("event %d (%s) cannot be read: %s", s.Version, e.Type, e.Cause), true
	case events.StreamHalted:
		s.Halted = e.Reason
	case events.CronCreated:
		s.CreatedAt = record.Time
		s.define(e.Manifest, true, record.Time)
	case events.CronUpdated:
		s.define(e.Manifest, e.Restarted, record.Time)
	case events.CronSuspended:
		s.suspend(true, record.Time)
	case events.CronResumed:
		s.suspend(false, record.Time)
		s.Origin, s.Cursor = record.Time, record.Time
	case events.ClockWentBack:
		s.Cursor, s.LastScheduled = record.Time, atMost(s.LastScheduled, record.Time)
		s.LastRun.ScheduledTime = atMost(s.LastRun.ScheduledTime, record.Time)
		s.Late.ScheduledTime = atMost(s.Late.ScheduledTime, record.Time)
		for i := range s.Waiting {
			s.Waiting[i].Since = atMost(s.Waiting[i].Since, record.Time)
		}
	case events.CronStopped:
		s.Stopped = e.Reason
	case events.Checkpoint:
		s.restore(e.Cron)
	case events.CronDeleted:
		s.Live, s.Backlog, s.Waiting = false, nil, nil
	default:
		s.applyTick(record.Event, record.Time)
		s.applyRun(record.Event, record.Time)
		s.applyWaiting(record.Event, record.Time)
		s.applyLateness(record.Event)
	}
	if !s.Live || s.Corrupt || s.Manifest == nil || !s.Manifest.HasDeadline() {
		s.lateness = lateness{}
	}
}

func atMost(t, latest time.Time) time.Time {
	if t.After(latest) {
		return latest
	}
	return t
}

func (s *State) define(encoded json.RawMessage, restart bool, at time.Time) {
	manifest := &spec.CronWorkflow{}
	if err := json.Unmarshal(encoded, manifest); err != nil {
		s.Halted, s.Corrupt = fmt.Sprintf("the manifest in event %d cannot be read: %v", s.Version, err), true
		return
	}
	s.Manifest, s.Stopped = manifest, ""
	s.suspend(manifest.Spec.Suspend, at)
	if restart {
		s.Origin, s.Cursor = at, at
	}
}

func (s *State) suspend(suspended bool, at time.Time) {
	if !suspended {
		s.SuspendedAt = time.Time{}
	} else if s.SuspendedAt.IsZero() {
		s.SuspendedAt = at
	}
	if s.Manifest != nil {
		s.Manifest.Spec.Suspend, s.ManifestVersion = suspended, s.Version
	}
}

func (s *State) applyTick(event events.Event, at time.Time) {
	switch e := event.(type) {
	case events.CronTickFired:
		s.settle(e.Tick)
		s.Active = append(s.Active, ActiveRun{Run: e.Run, Tick: e.Tick, StartedAt: at})
		if !e.Overtaken {
			s.Idle = Idle{}
		}
		if e.ScheduledTime.After(s.LastScheduled) {
			s.LastScheduled = e.ScheduledTime
		}
	case events.CronTickSkipped:
		s.idle(e.Tick, Idle{Reason: e.Reason, Cause: e.Cause})
	case events.CronTickMissed:
		s.idle(e.Tick, Idle{Reason: e.Reason})
	case events.CronTickFailed:
		s.idle(e.Tick, Idle{Reason: e.Error, Error: true})
		s.Failed++
	case events.CronTickWithheld:
		s.settle(e.Tick)
	case events.CronTickQueued:
		s.settle(e.Tick)
		s.Backlog = append(s.Backlog, Queued{Time: e.ScheduledTime, QueuedAt: at})
	case events.CronBackfillRequested:
		for _, scheduled := range e.Times {
			s.Backlog = append(s.Backlog, Queued{Time: scheduled, QueuedAt: at, Parallelism: e.Parallelism})
		}
	case events.CronBackfillCancelled:
		s.Backlog = slices.DeleteFunc(s.Backlog, Queued.isBackfill)
	}
}

func (s *State) settle(tick events.Tick) {
	s.watch(tick)
	if tick.Waited {
		s.endWait(tick.ScheduledTime)
	} else if !tick.FromBacklog {
		s.Cursor = tick.ScheduledTime
	} else if at := slices.IndexFunc(s.Backlog, func(q Queued) bool { return q.Time.Equal(tick.ScheduledTime) }); at >= 0 {
		s.Backlog = slices.Delete(s.Backlog, at, at+1)
	}
}

func (s *State) idle(tick events.Tick, last Idle) {
	s.settle(tick)
	if tick.FromBacklog && !last.Error {
		return
	}
	s.Idle.Ticks++
	if s.Idle.Ticks == 1 {
		s.Idle.Since = tick.ScheduledTime
	}
	s.Idle.Reason, s.Idle.Error, s.Idle.Cause = last.Reason, last.Error, last.Cause
}

func (s *State) applyRun(event events.Event, at time.Time) {
	switch e := event.(type) {
	case events.CronRunReplaced:
		for i := range s.Active {
			s.Active[i].Replaced = s.Active[i].Replaced || s.Active[i].Run == e.Run
		}
	case events.CronRunFinished:
		s.Active = slices.DeleteFunc(s.Active, func(run ActiveRun) bool { return run.Run == e.Run })
		s.Kept = append(s.Kept, KeptRun{Run: e.Run, Phase: e.Phase, FinishedAt: e.FinishedAt})
		s.count(e.Phase, 1)
		if !e.ScheduledTime.IsZero() && !e.ScheduledTime.Before(s.LastRun.ScheduledTime) {
			s.LastRun = events.LastRun{Run: e.Run, ScheduledTime: e.ScheduledTime, Phase: e.Phase, FinishedAt: e.FinishedAt}
		}
	case events.CronRunRetried:
		s.count(e.Uncounted, -1)
		if s.LastRun.Run == e.Run {
			s.LastRun.Phase, s.LastRun.FinishedAt = events.Running, time.Time{}
		}
		s.Kept = slices.DeleteFunc(s.Kept, func(run KeptRun) bool { return run.Run == e.Run })
		s.Active = append(s.Active, ActiveRun{Run: e.Run, StartedAt: at})
	case events.CronRunRemoved:
		s.Kept = slices.DeleteFunc(s.Kept, func(run KeptRun) bool { return run.Run == e.Run })
	}
}

func (s *State) count(outcome events.Phase, runs int) {
	switch {
	case outcome == events.Succeeded:
		s.Succeeded += runs
	case outcome != "":
		s.Failed += runs
	}
}
