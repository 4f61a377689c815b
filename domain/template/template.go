// Package template folds the history of a stored template or of a WorkflowEventBinding. Each edit is
// a version; there are no rules, since nothing happens to a template by itself.
package template

import (
	"encoding/json"
	"time"

	"github.com/wakeline/wakeline/events"
)

// State is a stored template's history, folded.
type State struct {
	Stream    events.Stream
	Version   int
	Live      bool
	CreatedAt time.Time
	Manifest  json.RawMessage
	// Failures are a binding's.
	Failures Failures
}

// New is the state of a stream before its first event.
func New(stream events.Stream) *State { return &State{Stream: stream, Live: true} }

// Apply folds one record in.
func (s *State) Apply(record events.Record) {
	s.Version = record.Version
	s.Failures.apply(record)
	switch e := record.Event.(type) {
	case events.TemplateCreated:
		s.CreatedAt, s.Manifest = record.Time, e.Manifest
	case events.TemplateUpdated:
		s.Manifest = e.Manifest
	case events.TemplateDeleted:
		s.Live = false
	}
}
