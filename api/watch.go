package api

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"net"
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
	// removed has when each workflow was created that the caller knows to be gone, back to lookedAt.
	removed  map[events.Stream]time.Time
	lookedAt time.Time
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
	// Formatting would copy it, and so hold megabytes for each slow reader.
	message := net.Buffers{[]byte(before + `{"result":{"type":"` + change + `","object":`), object, []byte("}}" + after)}
	s.mu.Lock()
	defer s.mu.Unlock()
	control := http.NewResponseController(s.w)
	_ = control.SetWriteDeadline(time.Now().Add(streamWriteTimeout)) // A test's recorder has none.
	if _, err := message.WriteTo(s.w); err != nil {
		return err
	}
	return control.Flush()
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
	w.removed, w.lookedAt = map[events.Stream]time.Time{}, w.Store.Now()
	if err := w.findBrief(false); err != nil {
		return err
	}
	if err := out.open(); err != nil {
		return err
	}
	for polledAt := (time.Time{}); ; {
		began, uids := time.Now(), slices.Collect(maps.Keys(changes.take()))
		polls := began.Sub(polledAt) >= interval
		if polls || len(uids) > oneByOne || name != "" {
			uids = []string{""}
		}
		for _, uid := range uids {
			if err := w.compare(uid); err != nil {
				return err
			}
		}
		if polls {
			polledAt = began
			if err := w.findBrief(true); err != nil {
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
	w.removed[stream] = listing.CreatedAt
	return err
}

// findBrief finds the workflows that came and went between two looks, as with a TTL of 0.
func (w *watcher) findBrief(tells bool) error {
	// A workflow's time is taken before its commit, and a look at the live ones comes before this one.
	const slack = time.Minute
	ctx, query, since := w.r.Context(), w.query, w.lookedAt.Add(-slack)
	maps.DeleteFunc(w.removed, func(_ events.Stream, createdAt time.Time) bool { return createdAt.Before(since) })
	if query.Name != "" {
		return nil // It is found by its name when the watch opens.
	} else if query.CreatedAfter.Before(since) {
		query.CreatedAfter = since
	}
	query.Scope, w.lookedAt = projections.ScopeRemoved, w.Store.Now()
	_, err := w.eachPage(w.r, query, func(page []projections.Listing) (err error) {
		for _, listing := range page {
			_, known := w.sent[listing.Stream]
			if _, told := w.removed[listing.Stream]; known || told || err != nil {
				continue
			}
			if w.removed[listing.Stream] = listing.CreatedAt; tells {
				if w.sent[listing.Stream], err = w.tell(ctx, "ADDED", listing, 0); err == nil {
					err = w.tellOfRemoval(ctx, listing.Stream)
				}
			}
		}
		return err
	})
	return err
}
