package workflow

import (
	"cmp"
	"time"

	"github.com/wakeline/wakeline/domain/history"
	"github.com/wakeline/wakeline/events"
)

// halt is the state of a stream that Wakeline could not read or decide. No rule runs on it.
type halt struct {
	// since is set once the history says that the stream is halted.
	since time.Time
	// An abandoned workflow's objects are removed by label, since the state may not know them all.
	abandoned, cleanedUp bool
}

// Halt records a fault that the caller met in Decide or Prepare. Give it to a freshly folded State.
type Halt struct {
	Reason string `json:"reason,omitzero"`
}

func (i Halt) decide(s *State) {
	if s.halt.since.IsZero() {
		s.journal.Emit(events.StreamHalted{Reason: i.Reason})
	}
}

// ApplyOutline is Apply for a history that the process cannot hold. It leaves out the nodes, and halts the state for
// that reason. Terminate, delete and ttlStrategy still work on it.
func (s *State) ApplyOutline(record events.Record, reason string) {
	switch record.Event.(type) {
	case events.NodeStarted:
		s.Fault = cmp.Or(s.Fault, reason)
	case events.WorkflowRetried:
		// Past a fault the history follows only ends, so a retried workflow would look finished.
		if s.Fault != "" {
			s.Outcome, s.ExpiresAt = history.Outcome{Phase: events.Pending}, time.Time{}
		}
	case events.WorkflowStarted:
		if s.Fault != "" {
			s.Phase, s.StartedAt = events.Running, record.Time
		}
	}
	s.Apply(record)
}

// Resume tries a halted stream again, as after an upgrade.
type Resume struct{}

func (Resume) decide(s *State) {
	if s.Halted != "" && s.unusable == "" && !s.halt.abandoned {
		s.journal.Emit(events.StreamResumed{})
	}
}

func heededWhenHalted(input Input) bool {
	switch input := input.(type) {
	case Shutdown, Delete, Halt, Resume:
		return true
	case EffectDone:
		return input.Effect.Traits().whenHalted
	case EffectFailed:
		return input.Effect.Traits().whenHalted
	}
	return false
}

func (h *halt) apply(event events.Event, at time.Time) {
	switch event.(type) {
	case events.StreamHalted:
		h.since = at
	case events.StreamResumed:
		h.since = time.Time{}
	case events.WorkflowAbandoned:
		h.abandoned = true
	case events.ObjectsRemoved:
		h.cleanedUp = true
	}
}
