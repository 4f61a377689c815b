package app

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

// teller gives the version that the caller then knows, which may be later than the listing's.
type teller func(ctx context.Context, change ChangeType, listing projections.Listing, known int) (int, error)

// watcher tells of the workflows that a query selects, and then of their changes. It is level-triggered: several
// changes in quick succession come as one.
type watcher struct {
	store   Store
	changes *Changes
	lists   *sharedLists
	query   projections.Query
	tell    teller
	era     func() int64
	// sent has each workflow that the caller knows of, by its UID.
	sent map[string]sentWorkflow
	// freshFrom is how old a shared page may be: not older than a change that was heard of, or than a page before it.
	freshFrom time.Time
	// removed has when each workflow was created that the caller knows to be gone, back to polledAt.
	removed  map[events.Stream]time.Time
	polledAt time.Time
}

type sentWorkflow struct {
	events.Stream
	version int
}

func (w *Watches) newWatcher(query projections.Query, tell teller) *watcher {
	query.Limit = 0
	return &watcher{
		store: w.store, changes: w.changes, lists: w.lists, query: query, tell: tell, era: w.folds.era,
		sent: map[string]sentWorkflow{}, removed: map[events.Stream]time.Time{},
	}
}

// flusher is a Sink of any type.
type flusher interface {
	Open() error
	Flush() error
}

func (w *watcher) run(ctx context.Context, out flusher) error {
	namespace, name := w.query.Namespace, w.query.Name
	changes := w.changes.subscribe(func(stream events.Stream) bool {
		return stream.Kind == events.KindWorkflow && (namespace == "" || stream.Namespace == namespace) &&
			(name == "" || stream.Name == name)
	})
	defer changes.close()
	w.polledAt, w.freshFrom = w.store.Now(), time.Now()
	if err := w.findBrief(ctx, false); err != nil {
		return err
	}
	if err := out.Open(); err != nil {
		return err
	}
	for nextPoll, era := w.freshFrom, w.era(); ctx.Err() == nil; {
		if current := w.era(); current != era {
			era, nextPoll = current, time.Now()
			w.forgetVersions()
		}
		uids, changedAt := changes.take()
		began := time.Now()
		polls := !began.Before(nextPoll)
		w.freshFrom = later(w.freshFrom, changedAt)
		if polls {
			w.freshFrom, nextPoll = later(w.freshFrom, nextPoll), began.Add(w.untilNextPoll(began))
		}
		if err := w.reconcile(ctx, uids, polls); err != nil {
			return err
		}
		if err := out.Flush(); err != nil {
			return err
		}
		// Resting as long as it worked keeps the watch of a large, busy workflow to half a core.
		select {
		case <-time.After(max(time.Since(began), 10*time.Millisecond)):
		case <-ctx.Done():
		}
		changes.wait(ctx, time.Until(nextPoll))
	}
	return ctx.Err()
}

// forgetVersions has every workflow told of again, since its history may have gone back.
func (w *watcher) forgetVersions() {
	for uid, sent := range w.sent {
		w.sent[uid] = sentWorkflow{Stream: sent.Stream}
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

// reconcile tells of the workflows that have changed, and in a poll of all the others too.
func (w *watcher) reconcile(ctx context.Context, uids []string, polls bool) error {
	const oneByOne = 32
	if polls || len(uids) > oneByOne || w.query.Name != "" {
		uids = []string{""}
	}
	for _, uid := range uids {
		if err := w.compare(ctx, uid); err != nil {
			return err
		}
	}
	if polls {
		return w.findBrief(ctx, true)
	}
	return nil
}

// each visits all that a query selects, in pages that are shared with other watches.
func (w *watcher) each(ctx context.Context, query projections.Query, visit func(projections.Listing) error) error {
	list := func(ctx context.Context, query projections.Query) (page []projections.Listing, err error) {
		page, w.freshFrom, err = w.lists.page(ctx, query, w.freshFrom)
		return page, err
	}
	_, err := eachPage(ctx, list, query, func(page []projections.Listing) error {
		for _, listing := range page {
			if err := visit(listing); err != nil {
				return err
			}
		}
		return nil
	})
	return err
}

// compare sends what differs from what the caller knows: of one workflow, or of all if uid is empty.
func (w *watcher) compare(ctx context.Context, uid string) error {
	query, present := w.query, map[string]bool{}
	query.UID = uid
	err := w.each(ctx, query, func(listing projections.Listing) error {
		present[listing.Stream.UID] = true
		return w.tellOfChange(ctx, listing)
	})
	if err != nil {
		return err
	}
	candidates := slices.Values([]string{uid})
	if uid == "" {
		candidates = maps.Keys(w.sent)
	}
	for candidate := range candidates {
		if sent, known := w.sent[candidate]; known && !present[candidate] {
			if err := w.tellOfRemoval(ctx, sent.Stream); err != nil {
				return err
			}
		}
	}
	return nil
}

func (w *watcher) tellOfChange(ctx context.Context, listing projections.Listing) error {
	sent, known := w.sent[listing.Stream.UID]
	if sent.version >= listing.Version {
		return nil
	}
	change := Added
	if known {
		change = Modified
	}
	version, err := w.tell(ctx, change, listing, sent.version)
	w.sent[listing.Stream.UID] = sentWorkflow{listing.Stream, version}
	return err
}

func (w *watcher) tellOfRemoval(ctx context.Context, stream events.Stream) error {
	listing, err := w.store.Get(ctx, stream.UID, false)
	if errors.Is(err, ErrNotFound) {
		listing, err = projections.Listing{Stream: stream}, nil // It has been purged too.
	}
	if err == nil {
		_, err = w.tell(ctx, Deleted, listing, w.sent[stream.UID].version)
	}
	delete(w.sent, stream.UID)
	w.removed[stream] = listing.CreatedAt
	return err
}

// findBrief finds the workflows that came and went between two polls, as with a TTL of 0.
func (w *watcher) findBrief(ctx context.Context, tells bool) error {
	// A workflow's time is taken before its commit, and a read of the live ones comes before this one.
	const slack = time.Minute
	query, since := w.query, w.polledAt.Add(-slack).Truncate(pollMany)
	maps.DeleteFunc(w.removed, func(_ events.Stream, createdAt time.Time) bool { return createdAt.Before(since) })
	if query.Name != "" {
		return nil // It is found by its name when the watch opens.
	}
	query.Scope, query.CreatedAfter = projections.ScopeRemoved, later(query.CreatedAfter, since)
	w.polledAt = w.store.Now()
	return w.each(ctx, query, func(listing projections.Listing) error {
		_, known := w.sent[listing.Stream.UID]
		_, told := w.removed[listing.Stream]
		if known || told {
			return nil
		}
		w.removed[listing.Stream] = listing.CreatedAt
		if !tells {
			return nil
		}
		if err := w.tellOfChange(ctx, listing); err != nil {
			return err
		}
		return w.tellOfRemoval(ctx, listing.Stream)
	})
}
