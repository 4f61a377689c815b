package apptest

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/wakeline/wakeline/app"
	"github.com/wakeline/wakeline/controller"
	"github.com/wakeline/wakeline/controller/storetest"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

// Store is an app.Store in memory. It lists by kind, namespace, name, labels and scope only, and keeps no audit feed.
type Store struct {
	*storetest.Memory

	mu        sync.Mutex
	purged    map[string]bool
	mirrors   map[events.Stream]app.Mirror
	afterFind func()
	// EventsRead counts those that Events and Page have given, and Audits has the queries that Audit was asked.
	EventsRead atomic.Int64
	Audits     []projections.AuditQuery
}

// AfterNextFind has something happen once, between a use case's finding of a name and whatever it does next.
func (s *Store) AfterNextFind(happen func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.afterFind = happen
}

func (s *Store) isPurged(uid string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.purged[uid]
}

// Find leaves out what has been purged.
func (s *Store) Find(ctx context.Context, kind events.Kind, namespace, name string, whole bool) (projections.Listing, error) {
	listing, err := s.Memory.Find(ctx, kind, namespace, name, whole)
	if s.isPurged(listing.Stream.UID) {
		return projections.Listing{}, app.ErrNotFound
	}
	s.mu.Lock()
	happen := s.afterFind
	s.afterFind = nil
	s.mu.Unlock()
	if happen != nil {
		happen()
	}
	return listing, err
}

// Events gives none of what has been purged.
func (s *Store) Events(ctx context.Context, uid string, after, limit int) ([]events.Record, error) {
	if s.isPurged(uid) {
		return nil, nil
	}
	records, err := s.Memory.Events(ctx, uid, after, limit)
	s.EventsRead.Add(int64(len(records)))
	return records, err
}

// Page gives none of what has been purged.
func (s *Store) Page(ctx context.Context, uid string, after, limit int) (controller.Page, error) {
	if s.isPurged(uid) {
		return controller.Page{}, nil
	}
	page, err := s.Memory.Page(ctx, uid, after, limit)
	s.EventsRead.Add(int64(len(page.Records)))
	return page, err
}

// Heads leaves out what has been purged.
func (s *Store) Heads(ctx context.Context, uids ...string) ([]controller.Head, error) {
	return s.Memory.Heads(ctx, slices.DeleteFunc(slices.Clone(uids), s.isPurged)...)
}

// Append conflicts on what has been purged.
func (s *Store) Append(ctx context.Context, changes ...controller.Change) error {
	if slices.ContainsFunc(changes, func(change controller.Change) bool { return s.isPurged(change.Stream.UID) }) {
		return app.ErrConflict
	}
	return s.Memory.Append(ctx, changes...)
}

// Purge takes any workflow.
func (s *Store) Purge(_ context.Context, uid, _, reason string) (events.WorkflowPurged, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.purged[uid] = true
	return events.WorkflowPurged{UID: uid, Reason: reason}, nil
}

// Get always has the manifest.
func (s *Store) Get(ctx context.Context, uid string, _ bool) (projections.Listing, error) {
	if heads, _ := s.Heads(ctx, uid); len(heads) == 0 {
		return projections.Listing{}, app.ErrNotFound
	}
	return s.Listing(uid), nil
}

// List gives one page.
func (s *Store) List(_ context.Context, query projections.Query) (found []projections.Listing, _ error) {
	for _, head := range s.All() {
		stream := head.Stream
		inScope := query.Scope == projections.ScopeAll || head.Live == (query.Scope != projections.ScopeRemoved)
		isLabelled := labels.NewSelector().Add(query.Labels...).Matches(labels.Set(s.Listing(stream.UID).Labels))
		if inScope && isLabelled && stream.Kind == query.Kind && !s.isPurged(stream.UID) &&
			cmp.Or(query.Namespace, stream.Namespace) == stream.Namespace && cmp.Or(query.Name, stream.Name) == stream.Name {
			found = append(found, s.Listing(stream.UID))
		}
	}
	return found, nil
}

// NamespacesInUse may repeat one.
func (s *Store) NamespacesInUse(context.Context, int) (names []string, _ error) {
	for _, head := range s.All() {
		names = append(names, head.Stream.Namespace)
	}
	return names, nil
}

// Audit keeps the query.
func (s *Store) Audit(_ context.Context, query projections.AuditQuery) (projections.AuditPage, error) {
	s.Audits = append(s.Audits, query)
	return projections.AuditPage{}, nil
}

// Ping always answers.
func (s *Store) Ping(context.Context) error { return nil }

func nameOf(stream events.Stream) events.Stream {
	stream.UID = ""
	return stream
}

// Mirror is zero if there is none.
func (s *Store) Mirror(_ context.Context, kind events.Kind, namespace, name string) (app.Mirror, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.mirrors[events.Stream{Kind: kind, Namespace: namespace, Name: name}], nil
}

// SaveMirror conflicts unless the revision is the stored one.
func (s *Store) SaveMirror(_ context.Context, mirror app.Mirror) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.mirrors[nameOf(mirror.Stream)].Revision != mirror.Revision {
		return 0, app.ErrConflict
	}
	mirror.Revision++
	s.mirrors[nameOf(mirror.Stream)] = mirror
	return mirror.Revision, nil
}

// DropMirror undoes SaveMirror.
func (s *Store) DropMirror(_ context.Context, mirror app.Mirror) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.mirrors, nameOf(mirror.Stream))
	return nil
}
