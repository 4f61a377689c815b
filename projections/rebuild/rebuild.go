// Package rebuild makes the projections of a stream of any kind from its events. It is apart from package projections
// because a listing says what is in trouble, which takes the rules' account of what a workflow is owed.
package rebuild

import (
	"encoding/json"

	"github.com/wakeline/wakeline/domain/cron"
	"github.com/wakeline/wakeline/domain/lock"
	"github.com/wakeline/wakeline/domain/template"
	"github.com/wakeline/wakeline/domain/workflow"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

// Listing gives the listing of a stream from its whole history.
func Listing(stream events.Stream, records []events.Record) projections.Listing {
	switch stream.Kind {
	case events.KindWorkflow:
		return projections.OfWorkflow(projections.Fold(workflow.New(stream), records), 0)
	case events.KindCron:
		return projections.OfCron(projections.Fold(cron.New(stream), records), 0)
	case events.KindLock:
		return projections.OfLock(projections.Fold(lock.New(stream), records), 0)
	case events.KindCacheEntry:
		return projections.OfCacheEntry(stream, records[0].Time, records[len(records)-1])
	}
	return projections.OfTemplate(projections.Fold(template.New(stream), records))
}

type object = projections.Object[json.RawMessage]

// Viewer folds the history of any object, and shows it whole as it then stands.
type Viewer struct {
	Apply func(events.Record)
	Show  func() projections.Object[json.RawMessage]
}

// NewViewer starts before a stream's first event.
func NewViewer(stream events.Stream) Viewer {
	switch stream.Kind {
	case events.KindWorkflow:
		state := workflow.New(stream)
		return Viewer{state.Apply, func() object { return projections.WholeWorkflow(state) }}
	case events.KindCron:
		state := cron.New(stream)
		return Viewer{state.Apply, func() object { return projections.ObjectOf(projections.OfCron(state, 0)) }}
	case events.KindLock:
		state := lock.New(stream)
		return Viewer{state.Apply, func() object { return projections.ObjectOf(projections.OfLock(state, 0)) }}
	}
	state := template.New(stream)
	return Viewer{state.Apply, func() object { return projections.ObjectOf(projections.OfTemplate(state)) }}
}
