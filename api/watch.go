package api

import (
	"context"
	"encoding/json"
	"maps"
	"net/http"
	"slices"
	"time"

	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

// WatchEvent is a workflow as it stands after a change.
type WatchEvent struct {
	Type   string          `json:"type"`
	Object json.RawMessage `json:"object"`
}

// watcher sends the current state of what a query selects, and then its changes. It is level-triggered:
// several changes in quick succession come as one.
type watcher struct {
	*Server
	r        *http.Request
	out      *sender
	query    projections.Query
	selected fields
	// sent has the version of each workflow that the caller knows of.
	sent map[events.Stream]int
}

func (s *Server) watch(ctx context.Context, r *http.Request, out *sender) error {
	query, err := readListQuery(r, events.KindWorkflow)
	if err != nil {
		return err
	}
	w := &watcher{Server: s, r: r.WithContext(ctx), out: out, sent: map[events.Stream]int{}}
	w.selected, _ = parseFields(r.URL.Query().Get("fields")).under("result", "object")
	namespace, name := query.Namespace, query.Name
	changes := s.Changes.subscribe(func(stream events.Stream) bool {
		return stream.Kind == events.KindWorkflow && (namespace == "" || stream.Namespace == namespace) &&
			(name == "" || name == latest || stream.Name == name)
	})
	defer changes.close()
	interval := pollMany
	if query.Limit = 0; query.Name != "" && query.Namespace != "" {
		named, err := s.findByName(ctx, query.Kind, query.Namespace, query.Name, false)
		if err != nil {
			return err
		}
		if query.Name, interval = named.Stream.Name, pollOne; !named.Live {
			w.sent[named.Stream] = 0 // Its TTL has run out already: the caller still gets its end.
		}
	}
	w.query = query
	if err := out.open(); err != nil {
		return err
	}
	return w.run(ctx, changes, interval)
}

func (w *watcher) run(ctx context.Context, changes *subscription, interval time.Duration) error {
	const oneByOne = 32
	for polledAt := (time.Time{}); ; {
		began, uids := time.Now(), slices.Collect(maps.Keys(changes.take()))
		if began.Sub(polledAt) >= interval || len(uids) > oneByOne || w.query.Name != "" {
			polledAt, uids = began, []string{""}
		}
		for _, uid := range uids {
			if err := w.compare(uid); err != nil {
				return err
			}
		}
		// Resting as long as it worked keeps the watch of a large, busy workflow to half a core.
		select {
		case <-time.After(max(time.Since(began), 10*time.Millisecond)):
		case <-ctx.Done():
		}
		if !changes.wait(ctx, interval) {
			return ctx.Err()
		}
	}
}

// compare sends what differs from what the caller knows: of one workflow, or of all if uid is empty.
func (w *watcher) compare(uid string) error {
	query, present := w.query, map[events.Stream]bool{}
	query.UID = uid
	_, err := w.eachPage(w.r, query, func(page []projections.Listing) error {
		for _, listing := range page {
			present[listing.Stream] = true
			if version, known := w.sent[listing.Stream]; version != listing.Version {
				w.sent[listing.Stream] = listing.Version
				if err := w.send(map[bool]string{false: "ADDED", true: "MODIFIED"}[known], listing.Stream); err != nil {
					return err
				}
			}
		}
		return nil
	})
	for stream := range w.sent {
		if err == nil && !present[stream] && (uid == "" || uid == stream.UID) {
			delete(w.sent, stream)
			err = w.send("DELETED", stream)
		}
	}
	return err
}

func (w *watcher) send(change string, stream events.Stream) error {
	listing, err := w.listingOf(w.r.Context(), stream, needsManifest(stream.Kind, w.selected))
	if err != nil {
		return err
	}
	object, err := w.render(w.r.Context(), listing, w.selected)
	if err != nil {
		return err
	}
	return w.out.send(WatchEvent{Type: change, Object: object})
}
