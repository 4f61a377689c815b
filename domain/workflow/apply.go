package workflow

import (
	"encoding/json"
	"fmt"
	"time"

	"github.com/wakeline/wakeline/events"
)

// Apply folds one record into the history, and brings the index up to date. It holds no rule and cannot fail: a
// record that does not fit halts the stream, after which only the events that end a halted workflow are heeded.
func (s *State) Apply(record events.Record) {
	s.foldHistory(record)
	defer func() {
		if cause := recover(); cause != nil {
			name := events.Name(record.Event)
			s.markUnusable(fmt.Sprintf("event %d (%s) does not fit the history: %v", record.Version, name, cause))
		}
	}()
	s.applyLifecycle(record.Event, record.Time)
	if s.unusable != "" {
		s.locks.noteUnfolded(record.Event)
		return
	}
	event, at := record.Event, record.Time
	s.applyDefinition(event)
	s.control.apply(event, at)
	s.sizer.apply(event)
	s.scopes.apply(event)
	s.revision.apply(event)
	s.tree.apply(event, at)
	s.tree.applyRerun(event, at)
	s.resolution.apply(event)
	s.marks.apply(record)
	s.futility.apply(event, at)
	s.pods.apply(event, at)
	s.pods.applyDelivery(event, at)
	s.logs.apply(event)
	s.cleanup.apply(event, at)
	s.builder.apply(event, at)
	s.budget.apply(event)
	s.lookups.apply(event)
	s.locks.apply(event, at)
	s.cache.apply(event)
	s.objects.apply(event)
	s.collection.apply(event, at)
	s.metrics.apply(record)
	if _, wentBack := event.(events.ClockWentBack); wentBack {
		s.restartWaits(at)
	}
}

// applyLifecycle handles the events that need nothing of the rest of the state.
func (s *State) applyLifecycle(event events.Event, at time.Time) {
	s.halt.apply(event, at)
	s.failures.apply(event, at)
	switch event.(type) {
	case events.WorkflowSucceeded, events.WorkflowFailed, events.WorkflowErrored, events.WorkflowAbandoned:
		s.lookups.closeAll()
		s.schedule.forgetStarved()
		s.metrics.stopGauges()
	case events.WorkflowDeleted, events.TTLExpired:
		s.control.beginWindDown(windDown{
			since: at, phase: events.Failed, cause: events.CauseShutdown, message: "workflow deleted", final: true,
		})
		s.cleanup.retire(at)
	}
}

func mustDecode[T any](encoded json.RawMessage) *T {
	decoded := new(T)
	return must(decoded, json.Unmarshal(encoded, decoded))
}

// must is for what cannot fail.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
