// Package rebuild makes the projections of a stream of any kind from its events. It is apart from package projections
// because a listing says what is in trouble, which takes the rules' account of what a workflow is owed.
package rebuild

import (
	"cmp"
	"encoding/json"
	"time"

	"github.com/wakeline/wakeline/domain/cron"
	"github.com/wakeline/wakeline/domain/lock"
	"github.com/wakeline/wakeline/domain/notifier"
	"github.com/wakeline/wakeline/domain/template"
	"github.com/wakeline/wakeline/domain/workflow"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

// Listing gives the listing of a stream from its whole history.
func Listing(stream events.Stream, records []events.Record) projections.Listing {
	return projections.Fold(NewFolder(stream), records).Listing()
}

// Folder takes a history an event at a time, and holds only the state. Of its states, that of the stream's kind is set.
type Folder struct {
	Workflow *workflow.State
	Cron     *cron.State
	Lock     *lock.State
	Notifier *notifier.State

	apply     func(events.Record)
	listing   func() projections.Listing
	createdAt time.Time
}

// NewFolder starts before a stream's first event.
func NewFolder(stream events.Stream) *Folder {
	f := &Folder{}
	switch stream.Kind {
	case events.KindWorkflow:
		f.Workflow = workflow.New(stream)
		f.apply, f.listing = f.Workflow.Apply, func() projections.Listing { return projections.OfWorkflow(f.Workflow, 0) }
	case events.KindCron:
		f.Cron = cron.New(stream)
		f.apply, f.listing = f.Cron.Apply, func() projections.Listing { return projections.OfCron(f.Cron, 0) }
	case events.KindLock:
		f.Lock = lock.New(stream)
		f.apply, f.listing = f.Lock.Apply, func() projections.Listing { return projections.OfLock(f.Lock, 0) }
	case events.KindNotifier:
		f.Notifier = notifier.New(stream)
		f.apply, f.listing = f.Notifier.Apply, func() projections.Listing { return projections.OfNotifier(f.Notifier, 0) }
	case events.KindIncident:
		var only events.Record
		f.apply = func(record events.Record) { only = record }
		f.listing = func() projections.Listing { return projections.OfIncident(stream, only) }
	case events.KindRefusal:
		var last events.Record
		f.apply = func(record events.Record) { last = record }
		f.listing = func() projections.Listing { return projections.OfRefusal(stream, f.createdAt, last) }
	case events.KindCacheEntry:
		var last events.Record
		f.apply = func(record events.Record) { last = latestEntry(last, record) }
		f.listing = func() projections.Listing { return projections.OfCacheEntry(stream, f.createdAt, last) }
	default:
		state := template.New(stream)
		f.apply, f.listing = state.Apply, func() projections.Listing { return projections.OfTemplate(state) }
	}
	return f
}

// latestEntry lets a trim change only the version.
func latestEntry(last, next events.Record) events.Record {
	if _, isTrim := next.Event.(events.HistoryTrimmed); isTrim {
		last.Version = next.Version
		return last
	}
	return next
}

// Apply folds one record in.
func (f *Folder) Apply(record events.Record) {
	f.createdAt = cmp.Or(f.createdAt, record.Time)
	if checkpoint, isCheckpoint := record.Event.(events.Checkpoint); isCheckpoint {
		f.createdAt = checkpoint.CreatedAt
	}
	f.apply(record)
}

// Listing is that of the history so far.
func (f *Folder) Listing() projections.Listing { return f.listing() }

// Checkpoint is for a trim that ends with the last record, which is of that time.
func (f *Folder) Checkpoint(at time.Time) events.Checkpoint {
	checkpoint := events.Checkpoint{Time: at, CreatedAt: f.createdAt}
	if f.Cron != nil {
		checkpoint.Cron = f.Cron.Checkpoint()
	}
	if f.Lock != nil {
		checkpoint.Lock = f.Lock.Checkpoint()
	}
	if f.Notifier != nil {
		checkpoint.Notifier = new(f.Notifier.NotifierCheckpoint)
	}
	return checkpoint
}

// Show gives the object whole, as it stands.
func (f *Folder) Show() projections.Object[json.RawMessage] {
	if f.Cron != nil {
		return projections.ObjectOf(projections.WholeCron(f.Cron))
	}
	if f.Workflow != nil {
		return projections.WholeWorkflow(f.Workflow)
	}
	return projections.ObjectOf(f.Listing())
}
