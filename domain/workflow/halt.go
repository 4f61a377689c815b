package workflow

import (
	"time"

	"github.com/wakeline/wakeline/events"
)

// halt is the state of a stream that Wakeline could not read or decide. No rule runs on it.
type halt struct {
	// corrupt says why the fold stopped early. It is found anew by each fold.
	corrupt string
	// since is set once the history says that the stream is halted.
	since time.Time
	// An abandoned workflow's objects are removed by label, since the state may not know them all.
	abandoned, cleanedUp bool
}

func (s *State) corrupt(reason string) {
	if s.halt.corrupt == "" {
		s.halt.corrupt, s.Halted = reason, reason
	}
}

// Halt records a fault that the caller met in Decide or Prepare. Give it to a freshly folded State.
type Halt struct {
	Reason string `json:"reason,omitzero"`
}

func (i Halt) decide(d *decision) {
	if d.halt.since.IsZero() {
		d.Emit(events.StreamHalted{Reason: i.Reason})
	}
}

// Resume tries a halted stream again, as after an upgrade.
type Resume struct{}

func (Resume) decide(d *decision) {
	if d.Halted != "" && d.halt.corrupt == "" && !d.halt.abandoned {
		d.Emit(events.StreamResumed{})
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

func (d *decision) whileHalted() {
	d.expire()
	if !d.Live && !d.halt.abandoned {
		d.Emit(events.WorkflowAbandoned{})
	}
}
