package app

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	k8sfields "k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"

	"github.com/wakeline/wakeline/controller"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

// Watches follows workflows.
type Watches struct {
	guard   guard
	store   Store
	finder  finder
	folds   *folds
	streams streams
	changes *Changes
	lists   *sharedLists
	answers sharedAnswers
}

// ChangeType says what has become of a workflow, in Kubernetes' words.
type ChangeType string

// The types of change.
const (
	Added    ChangeType = "ADDED"
	Modified ChangeType = "MODIFIED"
	Deleted  ChangeType = "DELETED"
)

// WorkflowChange is a workflow as it stands after a change. Other watches share its JSON.
type WorkflowChange struct {
	Type   ChangeType
	Object json.RawMessage
}

// WatchRequest selects workflows.
type WatchRequest struct {
	Selection
	Out Sink[WorkflowChange]
}

// Workflows tells of those that a request selects, and then of their changes.
func (w *Watches) Workflows(ctx context.Context, caller *Caller, request WatchRequest) error {
	request.Query.Kind = events.KindWorkflow
	if err := request.authorize(ctx, w.guard, caller, "watch"); err != nil {
		return err
	}
	selected, _ := request.Fields.under("result", "object")
	fromFold := needsFold(events.KindWorkflow, selected)
	tell := func(ctx context.Context, change ChangeType, listing projections.Listing, _ int) (int, error) {
		object, err := w.show(ctx, listing, selected, fromFold)
		if err != nil {
			return 0, err
		}
		defer object.sent()
		return object.version, request.Out.Send(WorkflowChange{change, object.json})
	}
	watcher := w.newWatcher(request.Query, tell)
	if query := request.Query; query.Name != "" && query.Namespace != "" {
		named, err := w.finder.find(ctx, query.Kind, Ref{Namespace: query.Namespace, Name: query.Name}, false)
		if err != nil {
			return err
		}
		watcher.query.Name = named.Stream.Name
		if !named.Live { // Its TTL has run out already: the caller still gets its end.
			watcher.sent[named.Stream.UID] = sentWorkflow{Stream: named.Stream}
		}
	}
	return w.streams.run(ctx, caller, func(ctx context.Context) error { return watcher.run(ctx, request.Out) })
}

// show gives a workflow as of the listing's version or a later one. Of one whose history has gone or does not fit, it
// shows what little is known.
func (w *Watches) show(ctx context.Context, listing projections.Listing, selected Fields, fromFold bool) (result shown, err error) {
	stream := listing.Stream
	switch {
	case listing.Version == 0:
		err = ErrNotFound
	case fromFold:
		result, err = w.folds.show(ctx, stream, freshness{version: listing.Version}, selected)
	default:
		key := answerKey{uid: stream.UID, fields: selected.key, version: listing.Version, era: w.folds.era()}
		result, err = w.answers.get(key, func() (shown, error) { return w.showListing(ctx, listing, selected) })
	}
	if errors.Is(err, ErrNotFound) || isTooLarge(err) {
		return w.folds.reads.showListing(ctx, listing, Fields{})
	}
	return result, err
}

func (w *Watches) showListing(ctx context.Context, listing projections.Listing, selected Fields) (_ shown, err error) {
	if needsManifest(listing.Stream.Kind, selected) {
		listing, err = w.store.Get(ctx, listing.Stream.UID, true)
		if err != nil {
			return shown{}, err
		}
	}
	return w.folds.reads.showListing(ctx, listing, selected)
}

// eventLifetime is how far back the stream of events begins: as long as Kubernetes keeps one.
const eventLifetime = time.Hour

// EventsRequest selects Kubernetes events.
type EventsRequest struct {
	Namespace, FieldSelector, LabelSelector string
	Out                                     Sink[*corev1.Event]
}

func fieldsOfEvent(event *corev1.Event) k8sfields.Set {
	involved := event.InvolvedObject
	return k8sfields.Set{
		"involvedObject.kind": involved.Kind, "involvedObject.name": involved.Name,
		"involvedObject.uid": string(involved.UID), "involvedObject.namespace": involved.Namespace,
		"involvedObject.apiVersion": involved.APIVersion,
		"metadata.name":             event.Name, "metadata.namespace": event.Namespace,
		"reason": event.Reason, "type": event.Type,
	}
}

func (r EventsRequest) selector() (k8sfields.Selector, error) {
	selector, err := k8sfields.ParseAndTransformSelector(r.FieldSelector, func(field, value string) (string, string, error) {
		if !fieldsOfEvent(&corev1.Event{}).Has(field) {
			return "", "", fmt.Errorf(
				"%q is not supported; select by involvedObject's fields, metadata.name, reason or type", field)
		}
		return field, value, nil
	})
	if err != nil {
		return nil, Invalid("listOptions.fieldSelector: %v", err)
	}
	if r.LabelSelector != "" {
		return nil, Invalid("listOptions.labelSelector: events have no labels")
	}
	return selector, nil
}

// Events makes Kubernetes events from the histories of live workflows.
func (w *Watches) Events(ctx context.Context, caller *Caller, request EventsRequest) error {
	in := Ref{Namespace: request.Namespace, Name: request.FieldSelector}
	if err := w.guard.require(ctx, caller, May("watch", events.KindWorkflow), in); err != nil {
		return err
	}
	selector, err := request.selector()
	if err != nil {
		return err
	}
	name, _ := selector.RequiresExactMatch("involvedObject.name")
	query := projections.Query{Kind: events.KindWorkflow, Namespace: request.Namespace}
	if kind, _ := selector.RequiresExactMatch("involvedObject.kind"); kind == string(events.KindWorkflow) {
		query.Name = name
	}
	since, narrators := w.store.Now().Add(-eventLifetime), map[events.Stream]*projections.Narrator{}
	tell := func(ctx context.Context, change ChangeType, listing projections.Listing, known int) (int, error) {
		stream := listing.Stream
		isOther := name != "" && !strings.HasPrefix(name, stream.Name) // A pod's name starts with its workflow's.
		if isOther || listing.Phase.Finished() && listing.FinishedAt.Before(since) {
			return listing.Version, nil
		}
		if known == 0 {
			delete(narrators, stream) // It is told from the start.
		}
		narrator := cmp.Or(narrators[stream], &projections.Narrator{Stream: stream})
		narrators[stream] = narrator
		if change == Deleted {
			delete(narrators, stream)
		}
		share := w.folds.reads.newShare(holdsNothing)
		defer share.Release()
		err := share.eachPage(ctx, stream.UID, known, func(page controller.Page) error {
			for _, record := range page.Records {
				known = record.Version
				event := narrator.Tell(record)
				if event == nil || !record.Time.After(since) || !selector.Matches(fieldsOfEvent(event)) {
					continue
				}
				// Argo's dashboard tells events apart by their UIDs.
				event.UID, event.EventTime = types.UID(event.Name), metav1.NewMicroTime(record.Time)
				if err := request.Out.Send(event); err != nil {
					return err
				}
			}
			return nil
		})
		return known, err
	}
	return w.streams.run(ctx, caller, func(ctx context.Context) error { return w.newWatcher(query, tell).run(ctx, request.Out) })
}
