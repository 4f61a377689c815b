package api

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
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

// eventLifetime is how far back the stream begins: as long as Kubernetes keeps an event.
const eventLifetime = time.Hour

func fieldsOfEvent(event *corev1.Event) k8sfields.Set {
	involved := event.InvolvedObject
	return k8sfields.Set{
		"involvedObject.kind": involved.Kind, "involvedObject.name": involved.Name, "involvedObject.uid": string(involved.UID),
		"involvedObject.namespace": involved.Namespace, "involvedObject.apiVersion": involved.APIVersion,
		"metadata.name": event.Name, "metadata.namespace": event.Namespace, "reason": event.Reason, "type": event.Type,
	}
}

func parseEventSelector(text string) (k8sfields.Selector, error) {
	return k8sfields.ParseAndTransformSelector(text, func(field, value string) (string, string, error) {
		if !fieldsOfEvent(&corev1.Event{}).Has(field) {
			return "", "", fmt.Errorf("%q is not supported; select by involvedObject's fields, metadata.name, reason or type", field)
		}
		return field, value, nil
	})
}

// watchEvents makes Kubernetes events from the histories of live workflows.
func (s *Server) watchEvents(ctx context.Context, r *http.Request, out *sender) error {
	selector, err := parseEventSelector(r.URL.Query().Get("listOptions.fieldSelector"))
	if err != nil {
		return invalid("listOptions.fieldSelector: %v", err)
	} else if r.URL.Query().Get("listOptions.labelSelector") != "" {
		return invalid("listOptions.labelSelector: events have no labels")
	}
	name, named := selector.RequiresExactMatch("involvedObject.name")
	query := projections.Query{Kind: events.KindWorkflow, Namespace: namespaceOf(r)}
	if kind, _ := selector.RequiresExactMatch("involvedObject.kind"); kind == string(events.KindWorkflow) {
		query.Name = name
	}
	since, narrators := s.Store.Now().Add(-eventLifetime), map[events.Stream]*projections.Narrator{}
	w := &watcher{Server: s, r: r.WithContext(ctx), query: query, sent: map[string]sentWorkflow{}}
	w.tell = func(ctx context.Context, change string, listing projections.Listing, known int) (int, error) {
		stream := listing.Stream
		// A pod's name starts with its workflow's.
		if named && !strings.HasPrefix(name, stream.Name) || listing.Phase.Finished() && listing.FinishedAt.Before(since) {
			return listing.Version, nil
		}
		narrator := cmp.Or(narrators[stream], &projections.Narrator{Stream: stream})
		if narrators[stream] = narrator; change == "DELETED" {
			delete(narrators, stream)
		}
		var unsent error
		err := controller.CatchUp(ctx, s.Store, stream.UID, known, func(record events.Record) {
			known = record.Version
			if event := narrator.Tell(record); unsent == nil && event != nil && record.Time.After(since) && selector.Matches(fieldsOfEvent(event)) {
				// Argo's dashboard tells events apart by their UIDs.
				event.UID, event.EventTime = types.UID(event.Name), metav1.NewMicroTime(record.Time)
				unsent = out.send(event)
			}
		})
		return known, cmp.Or(unsent, err)
	}
	return w.run(ctx, out)
}
