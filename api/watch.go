package api

import (
	"cmp"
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
	// sent has each workflow that the caller knows of, by its UID.
	sent map[string]sentWorkflow
	// freshFrom is how old a shared page may be: not older than a change that was heard of, or than a page before it.
	freshFrom time.Time
	// removed has when each workflow was created that the caller knows to be gone, back to lookedAt.
	removed  map[events.Stream]time.Time
	lookedAt time.Time
	// tell gives the version that the caller then knows, which may be later than the listing's.
	tell func(ctx context.Context, change string, listing projections.Listing, known int) (int, error)
}

type sentWorkflow struct {
	events.Stream
	version int
}

func (s *Server) watch(shared *views) func(context.Context, *http.Request, *sender) error {
	return func(ctx context.Context, r *http.Request, out *sender) error {
		query, err := readListQuery(r, events.KindWorkflow, namespaceOf(r))
		if err != nil {
			return err
		}
		selection := r.URL.Query().Get("fields")
		w := &watcher{Server: s, r: r.WithContext(ctx), query: query.Query, sent: map[string]sentWorkflow{}}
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
				w.sent[named.Stream.UID] = sentWorkflow{Stream: named.Stream} // Its TTL has run out already: the caller still gets its end.
			}
		}
		return w.run(ctx, out)
	}
}

// sendChange writes a WatchEvent around an object that is encoded already, and that other watches share. It does not flush.
func (s *sender) sendChange(change string, object json.RawMessage) error {
	before, after := s.framing()
	// Formatting would copy it, and so hold megabytes for each slow reader.
	message := net.Buffers{[]byte(before + `{"result":{"type":"` + change + `","object":`), object, []byte("}}" + after)}
	s.mu.Lock()
	defer s.mu.Unlock()
	_ = http.NewResponseController(s.w).SetWriteDeadline(time.Now().Add(streamWriteTimeout)) // A test's recorder has none.
	_, err := message.WriteTo(s.w)
	return err
}

func (w *watcher) run(ctx context.Context, out *sender) error {
	namespace, name := w.query.Namespace, w.query.Name
	w.query.Limit = 0
	changes := w.Changes.subscribe(func(stream events.Stream) bool {
		return stream.Kind == events.KindWorkflow && (namespace == "" || stream.Namespace == namespace) && (name == "" || stream.Name == name)
	})
	defer changes.close()
	w.removed, w.lookedAt, w.freshFrom = map[events.Stream]time.Time{}, w.Store.Now(), time.Now()
	if err := w.findBrief(false); err != nil {
		return err
	}
	if err := out.open(); err != nil {
		return err
	}
	for nextPoll := w.freshFrom; ; {
		uids, changedAt := changes.take()
		began := time.Now()
		polls := !began.Before(nextPoll)
		if w.freshFrom = later(w.freshFrom, changedAt); polls {
			w.freshFrom, nextPoll = later(w.freshFrom, nextPoll), began.Add(w.untilNextPoll(began))
		}
		if err := cmp.Or(w.look(uids, polls), out.write("%s", nil)); err != nil {
			return err
		}
		// Resting as long as it worked keeps the watch of a large, busy workflow to half a core.
		select {
		case <-time.After(max(time.Since(began), 10*time.Millisecond)):
		case <-ctx.Done():
		}
		if !changes.wait(ctx, time.Until(nextPoll)) {
			return ctx.Err()
		}
	}
}

// untilNextPoll puts the polls of lists on the same instants, so that watches can share them.
func (w *watcher) untilNextPoll(now time.Time) time.Duration {
	if w.query.Name != "" {
		return pollOne
	}
	return pollMany - time.Duration(now.UnixNano())%pollMany
}

func later(times ...time.Time) time.Time { return slices.MaxFunc(times, time.Time.Compare) }

// look tells of the workflows that have changed, and in a poll of all the others too.
func (w *watcher) look(uids []string, polls bool) error {
	const oneByOne = 32
	if polls || len(uids) > oneByOne || w.query.Name != "" {
		uids = []string{""}
	}
	for _, uid := range uids {
		if err := w.compare(uid); err != nil {
			return err
		}
	}
	if polls {
		return w.findBrief(true)
	}
	return nil
}

func (w *watcher) page(ctx context.Context, query projections.Query) (page []projections.Listing, err error) {
	page, w.freshFrom, err = w.lists.page(ctx, query, w.freshFrom)
	return page, err
}

// compare sends what differs from what the caller knows: of one workflow, or of all if uid is empty.
func (w *watcher) compare(uid string) error {
	ctx, query, present := w.r.Context(), w.query, map[string]bool{}
	query.UID = uid
	_, err := eachPage(ctx, w.page, query, func(page []projections.Listing) (err error) {
		for i := 0; err == nil && i < len(page); i++ {
			present[page[i].Stream.UID] = true
			err = w.tellOfChange(ctx, page[i])
		}
		return err
	})
	candidates := slices.Values([]string{uid})
	if uid == "" {
		candidates = maps.Keys(w.sent)
	}
	for candidate := range candidates {
		if sent, known := w.sent[candidate]; err == nil && known && !present[candidate] {
			err = w.tellOfRemoval(ctx, sent.Stream)
		}
	}
	return err
}

func (w *watcher) tellOfChange(ctx context.Context, listing projections.Listing) error {
	sent, known := w.sent[listing.Stream.UID]
	if sent.version >= listing.Version {
		return nil
	}
	version, err := w.tell(ctx, map[bool]string{false: "ADDED", true: "MODIFIED"}[known], listing, sent.version)
	w.sent[listing.Stream.UID] = sentWorkflow{listing.Stream, version}
	return err
}

func (w *watcher) tellOfRemoval(ctx context.Context, stream events.Stream) error {
	listing, err := w.Store.Get(ctx, stream.UID, false)
	if errors.Is(err, controller.ErrNotFound) {
		listing, err = projections.Listing{Stream: stream}, nil // It has been purged too.
	}
	if err == nil {
		_, err = w.tell(ctx, "DELETED", listing, w.sent[stream.UID].version)
	}
	delete(w.sent, stream.UID)
	w.removed[stream] = listing.CreatedAt
	return err
}

// findBrief finds the workflows that came and went between two looks, as with a TTL of 0.
func (w *watcher) findBrief(tells bool) error {
	// A workflow's time is taken before its commit, and a look at the live ones comes before this one.
	const slack = time.Minute
	ctx, query, since := w.r.Context(), w.query, w.lookedAt.Add(-slack).Truncate(pollMany)
	maps.DeleteFunc(w.removed, func(_ events.Stream, createdAt time.Time) bool { return createdAt.Before(since) })
	if query.Name != "" {
		return nil // It is found by its name when the watch opens.
	} else if query.CreatedAfter.Before(since) {
		query.CreatedAfter = since
	}
	query.Scope, w.lookedAt = projections.ScopeRemoved, w.Store.Now()
	_, err := eachPage(ctx, w.page, query, func(page []projections.Listing) (err error) {
		for _, listing := range page {
			_, known := w.sent[listing.Stream.UID]
			if _, told := w.removed[listing.Stream]; known || told || err != nil {
				continue
			}
			if w.removed[listing.Stream] = listing.CreatedAt; tells {
				if err = w.tellOfChange(ctx, listing); err == nil {
					err = w.tellOfRemoval(ctx, listing.Stream)
				}
			}
		}
		return err
	})
	return err
}
