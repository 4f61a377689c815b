package api

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"net/http"
	"slices"
	"time"

	"github.com/wakeline/wakeline/controller"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

// WatchEvent is a workflow as it stands after a change.
type WatchEvent struct {
	Type   string          `json:"type"`
	Object json.RawMessage `json:"object"`
}

// watcher tells of the workflows that a query selects, and then of their changes. It is level-triggered:
// several changes in quick succession come as one.
type watcher struct {
	*Server
	r     *http.Request
	query projections.Query
	// sent has the version of each workflow that the caller knows of.
	sent map[events.Stream]int
	// tell gives the version that the caller then knows, which may be later than the listing's.
	tell func(ctx context.Context, change string, listing projections.Listing, known int) (int, error)
}

func (s *Server) watch(shared *views) func(context.Context, *http.Request, *sender) error {
	return func(ctx context.Context, r *http.Request, out *sender) error {
		query, err := readListQuery(r, events.KindWorkflow, namespaceOf(r))
		if err != nil {
			return err
		}
		selection := r.URL.Query().Get("fields")
		w := &watcher{Server: s, r: r.WithContext(ctx), query: query.Query, sent: map[events.Stream]int{}}
		w.tell = func(ctx context.Context, change string, listing projections.Listing, _ int) (int, error) {
			object, version, err := shared.render(ctx, listing, selection)
			if err != nil {
				return 0, err
			}
			return version, out.sendChange(change, object)
		}
		if query.Name != "" && query.Namespace != "" {
			named, err := s.findByName(ctx, query.Kind, query.Namespace, query.Name, false)
			if err != nil {
				return err
			}
			if w.query.Name = named.Stream.Name; !named.Live {
				w.sent[named.Stream] = 0 // Its TTL has run out already: the caller still gets its end.
			}
		}
		return w.run(ctx, out)
	}
}

// sendChange writes a WatchEvent around an object that is encoded already, and that other watches share.
func (s *sender) sendChange(change string, object json.RawMessage) error {
	before, after := s.framing()
	return s.write(before+`{"result":{"type":"`+change+`","object":%s}}`+after, object)
}

// framing is what goes around each message.
func (s *sender) framing() (before, after string) {
	if s.asEvents {
		return "data: ", "\n\n"
	}
	return "", "\n"
}

func (w *watcher) run(ctx context.Context, out *sender) error {
	const oneByOne = 32
	namespace, name, interval := w.query.Namespace, w.query.Name, pollMany
	if w.query.Limit = 0; name != "" {
		interval = pollOne
	}
	changes := w.Changes.subscribe(func(stream events.Stream) bool {
		return stream.Kind == events.KindWorkflow && (namespace == "" || stream.Namespace == namespace) && (name == "" || stream.Name == name)
	})
	defer changes.close()
	if err := out.open(); err != nil {
		return err
	}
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
	ctx, query, present := w.r.Context(), w.query, map[events.Stream]bool{}
	query.UID = uid
	_, err := w.eachPage(w.r, query, func(page []projections.Listing) (err error) {
		for _, listing := range page {
			present[listing.Stream] = true
			if version, known := w.sent[listing.Stream]; err == nil && version < listing.Version {
				w.sent[listing.Stream], err = w.tell(ctx, map[bool]string{false: "ADDED", true: "MODIFIED"}[known], listing, version)
			}
		}
		return err
	})
	for stream := range w.sent {
		if err == nil && (uid == "" || uid == stream.UID) && !present[stream] {
			err = w.tellOfRemoval(ctx, stream)
		}
	}
	return err
}

func (w *watcher) tellOfRemoval(ctx context.Context, stream events.Stream) error {
	listing, err := w.catalogue().Get(ctx, stream.UID, false)
	if errors.Is(err, controller.ErrNotFound) {
		listing, err = projections.Listing{Stream: stream}, nil // It has been purged too.
	}
	if err == nil {
		_, err = w.tell(ctx, "DELETED", listing, w.sent[stream])
	}
	delete(w.sent, stream)
	return err
}
