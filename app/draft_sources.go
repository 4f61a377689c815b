package app

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

// EditsListed is how many of an object's edits a source has.
const EditsListed = 20

// SourceRequest names the object that a draft is begun from.
type SourceRequest struct {
	Kind events.Kind
	Ref
	// Version picks the manifest of an earlier edit. Before leads to older edits.
	Version int
	Before  projections.AuditCursor
}

// Source is a stored object, or a workflow, with the manifest to begin from.
type Source struct {
	Listing  projections.Listing
	Manifest json.RawMessage
	// Edits have the latest first, and no Data.
	Edits []projections.Entry
	Older projections.AuditCursor
}

var editTypes = []string{
	events.Name(events.CronCreated{}), events.Name(events.CronUpdated{}),
	events.Name(events.TemplateCreated{}), events.Name(events.TemplateUpdated{}),
	events.Name(events.NotifierCreated{}), events.Name(events.NotifierUpdated{}),
}

// Source gives a workflow as it was submitted. The object may have been removed.
func (d *Drafts) Source(ctx context.Context, caller *Caller, request SourceRequest) (source Source, err error) {
	kind := request.Kind
	if err := d.guard.require(ctx, caller, May("get", kind), request.Ref); err != nil {
		return source, err
	}
	source.Listing, err = d.finder.find(ctx, kind, request.Ref, true)
	if err != nil {
		return source, err
	}
	source.Manifest = source.Listing.Manifest
	if kind == events.KindWorkflow {
		source.Manifest, err = d.manifestAt(ctx, caller, source.Listing.Stream, 1)
		return source, err
	}
	if request.Version > 0 {
		source.Manifest, err = d.manifestAt(ctx, caller, source.Listing.Stream, request.Version)
		if err != nil {
			return source, err
		}
	}
	if _, err := request.Before.Place(); err != nil {
		return source, Invalid("after: %v", err)
	}
	stream := source.Listing.Stream
	page, err := d.store.LatestAudit(ctx, projections.AuditQuery{
		Namespace: stream.Namespace, Name: stream.Name, Kinds: []events.Kind{kind}, Types: editTypes,
		After: request.Before, Limit: EditsListed,
	})
	for _, edit := range slices.DeleteFunc(page.Events, func(e projections.AuditEntry) bool { return e.UID != stream.UID }) {
		edit.Data = nil // A notifier's has its credentials.
		source.Edits, source.Older = append(source.Edits, edit.Entry), page.Cursor
	}
	return source, err
}

func (d *Drafts) manifestAt(ctx context.Context, caller *Caller, stream events.Stream, version int) (json.RawMessage, error) {
	records, err := d.store.Events(ctx, stream.UID, version-1, 1)
	if err != nil {
		return nil, err
	}
	var edit struct {
		Manifest json.RawMessage `json:"manifest"`
	}
	if len(records) > 0 && records[0].Version == version {
		shown := d.redactor.record(ctx, caller, stream.Kind, records[0])
		_ = json.Unmarshal(projections.EntryOf(shown).Data, &edit) // Most events have none.
	}
	if edit.Manifest == nil {
		return nil, notFound("%s %q has no manifest of version %d", stream.Kind, stream.Name, version)
	}
	return edit.Manifest, nil
}
