package workflow

import (
	"cmp"
	"fmt"

	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
)

// Submit opens the stream. It is the first input, and comes once.
type Submit struct {
	Actor string                   `json:"actor,omitzero"`
	Event events.WorkflowSubmitted `json:"-"`
}

func (i Submit) decide(s *State) {
	if i.Event.Due.At.IsZero() {
		i.Event.Due = spec.DueWithin(s.journal.now, i.Event.FinishWithin)
	}
	s.journal.EmitAs(i.Actor, i.Event)
	s.pods.markChecked(s.journal.now)
	if strategy := s.Manifest.Spec.Shutdown; strategy != "" {
		Shutdown{Actor: i.Actor, Strategy: strategy}.decide(s)
	}
}

// Shutdown stops or terminates the workflow. It does nothing to one that has finished.
type Shutdown struct {
	Actor    string `json:"actor,omitzero"`
	Strategy string `json:"strategy,omitzero"`
	Message  string `json:"message,omitzero"`
}

func (i Shutdown) decide(s *State) {
	switch {
	case s.Finished():
	case s.Halted != "":
		s.journal.EmitAs(i.Actor, events.WorkflowAbandoned{})
	case s.Shutdown != i.Strategy && s.Shutdown != spec.ShutdownTerminate:
		s.journal.EmitAs(i.Actor, events.ShutdownRequested{
			Strategy: i.Strategy, Message: cmp.Or(i.Message, fmt.Sprintf("Stopped with strategy '%s'", i.Strategy)),
		})
	}
}

// Delete takes the workflow off the live listing, and stops it if it is running.
type Delete struct {
	Actor string `json:"actor,omitzero"`
	// OnlyFinished spares one that has been retried since the caller looked.
	OnlyFinished bool `json:"onlyFinished,omitzero"`
}

func (i Delete) decide(s *State) {
	if s.Live && (s.Finished() || !i.OnlyFinished) {
		s.journal.EmitAs(i.Actor, events.WorkflowDeleted{})
	}
}
