// Package eventstest pretends to be the next release, so that tests can run two formats side by side.
package eventstest

import "github.com/wakeline/wakeline/events"

// NextLevel is the level that no release has yet.
const NextLevel = events.Latest + 1

// Next has a new event, and a new field in an old one.
var Next = events.Current.With(NextLevel, Foretold{}, WorkflowSuspended{})

// Foretold is the new event.
type Foretold struct {
	events.WorkflowResumed `level:"3"`
}

// WorkflowSuspended has the new field.
type WorkflowSuspended struct {
	events.WorkflowSuspended
	Reason string `json:"reason,omitempty" level:"3"`
}
