// Package storetest has a Store in memory, and the contract that holds it and the real one to the same behaviour.
package storetest

import (
	"context"
	"encoding/json"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/wakeline/wakeline/controller"
	"github.com/wakeline/wakeline/domain/moment"
	"github.com/wakeline/wakeline/domain/pool"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

// Memory is a controller.Store. It keeps events encoded, so that a load reads what a database would give.
type Memory struct {
	*memoryDatabase
	levels  *controller.Levels
	witness controller.Witness
}

// memoryDatabase is what the replicas share.
type memoryDatabase struct {
	clock func() time.Time

	mu sync.Mutex
	// streams are in the order of their opening.
	streams []*memoryStream
	byUID   map[string]*memoryStream
	logs    map[[3]string][]byte
	level   events.Level
	leases  map[string]memoryLease
	// commits counts them over all lives, and so gives positions and hashes that never repeat.
	commits int64
	extent  controller.Extent
	outbox  memoryOutbox
}

type memoryStream struct {
	listing projections.Listing
	history []projections.Entry
	hashes  []events.Hash
	// decoded is the start of the history, as each level has read it. Decoding at every load would slow the simulation.
	decoded map[events.Level][]events.Record
	wakeAt  time.Time
	nudges  int
	// nudgedBy has the sources of the last nudges, which no writer has heard of.
	nudgedBy  []string
	attended  bool
	demands   []pool.Demand
	wakeSetAt time.Time
	follows   []string
	notices   []controller.Notice
}

// NewMemory makes an empty store.
func NewMemory(clock func() time.Time) *Memory {
	empty := &Memory{memoryDatabase: &memoryDatabase{
		clock: clock, byUID: map[string]*memoryStream{}, logs: map[[3]string][]byte{},
		level: events.Latest, leases: map[string]memoryLease{},
	}}
	store, _ := empty.Join(events.Current) // It reads its own level.
	return store
}

// Now is the clock's time.
func (m *Memory) Now() time.Time { return m.clock().UTC().Truncate(time.Microsecond) }

// Append commits all of the changes, or none.
func (m *Memory) Append(_ context.Context, changes ...controller.Change) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.level > m.levels.Format.Level {
		return controller.ErrOutdated
	}
	for _, change := range changes {
		if err := m.levels.Admit(change.Records); err != nil {
			return err
		}
		wanted, existing := change.Stream, m.byUID[change.Stream.UID]
		holder := m.newest(wanted.Kind, wanted.Namespace, wanted.Name)
		switch {
		case change.Expected == 0 && (existing != nil || holder != nil && holder.listing.Live):
			return controller.ErrExists
		case change.Expected > 0 && (existing == nil || len(existing.history) != change.Expected):
			return controller.ErrConflict
		case change.Expected > 0 && change.Tip != nil && change.Tip.Hash != "" && change.Tip.Hash != existing.hashes[change.Expected-1]:
			return controller.ErrConflict
		case len(change.Heard) > 0 && len(existing.unheard(change.Heard))+len(change.Heard) != len(existing.notices):
			return controller.ErrConflict
		}
	}
	m.commits++
	for _, change := range changes {
		m.apply(change)
	}
	for _, change := range changes {
		m.giveNotices(change)
		for _, uid := range change.Nudge {
			m.nudge(uid, change.Stream.UID)
		}
		m.updateOutbox(change)
	}
	return nil
}

func (m *Memory) nudge(uid, by string) {
	if s := m.byUID[uid]; s != nil {
		s.wakeAt, s.nudges = moment.Earliest(s.wakeAt, m.Now()), s.nudges+1
		s.nudgedBy = append(s.nudgedBy, by)
	}
}

func (m *Memory) apply(change controller.Change) {
	s := m.byUID[change.Stream.UID]
	if s == nil {
		s = &memoryStream{decoded: map[events.Level][]events.Record{}}
		m.streams, m.byUID[change.Stream.UID] = append(m.streams, s), s
	}
	s.demands = change.Demands
	s.attended, s.wakeSetAt, s.notices = change.Attended, m.Now(), s.unheard(change.Heard)
	if unheard := s.nudges - change.Nudges; unheard >= 0 && unheard < len(s.nudgedBy) {
		s.nudgedBy = s.nudgedBy[len(s.nudgedBy)-unheard:]
	}
	if len(s.nudgedBy) == 0 {
		s.wakeAt = change.WakeAt
	} else {
		s.wakeAt = moment.Earliest(s.wakeAt, change.WakeAt)
	}
	if len(change.Records) == 0 {
		return
	}
	for _, record := range change.Records {
		s.history = append(s.history, projections.WholeEntryOf(record))
		s.hashes = append(s.hashes, events.Hash(strconv.FormatInt(m.commits, 10)))
		m.extent.Latest.Position, m.extent.LatestAt = m.commits, record.Time
	}
	m.witness.Saw(m.extent.Latest)
	if change.Tip != nil {
		*change.Tip = events.Tip{Version: len(s.history), Hash: s.hashes[len(s.history)-1]}
	}
	listing := change.Listing
	listing.Labels, listing.Spending = spec.Union(listing.Labels), s.listing.Spending.With(listing.Spending)
	if listing.Manifest == nil {
		listing.Manifest = s.listing.Manifest
	}
	if listing.Checkpoint == nil {
		listing.Checkpoint = s.listing.Checkpoint
	}
	s.listing, s.follows = listing, projections.FollowedBy(listing)
}

func (m *Memory) newest(kind events.Kind, namespace, name string) *memoryStream {
	for _, s := range slices.Backward(m.streams) {
		if id := s.listing.Stream; id.Kind == kind && id.Namespace == namespace && id.Name == name {
			return s
		}
	}
	return nil
}

// Events gives a stream's records after a version.
func (m *Memory) Events(_ context.Context, uid string, after, limit int) ([]events.Record, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	s := m.byUID[uid]
	if s == nil || after >= len(s.history) {
		return nil, nil
	}
	records := s.records(m.levels.Format)[after:]
	if limit > 0 {
		records = records[:min(limit, len(records))]
	}
	if err := events.CheckKnown(records); err != nil {
		return nil, err
	}
	return slices.Clone(records), nil
}

// Page is Events, up to controller.PageBytes.
func (m *Memory) Page(ctx context.Context, uid string, after, limit int) (page controller.Page, _ error) {
	records, err := m.Events(ctx, uid, after, limit)
	m.mu.Lock()
	defer m.mu.Unlock()
	for i := 0; i < len(records) && page.Bytes < controller.PageBytes; i++ {
		entry := m.byUID[uid].history[after+i]
		page.Records, page.Bytes = records[:i+1], page.Bytes+len(entry.Data)+len(entry.Input)
	}
	page.More = len(page.Records) == limit || page.Bytes >= controller.PageBytes
	return page, err
}

func (s *memoryStream) records(format events.Format) []events.Record {
	records := s.decoded[format.Level]
	for _, entry := range s.history[len(records):] {
		event := format.Decode(events.Encoded{Type: entry.Type, Schema: entry.Schema, Payload: entry.Data})
		records = append(records, events.Record{
			Version: entry.Version, Time: entry.Time, Actor: entry.Actor, Event: event, Input: entry.Input,
			Hash: s.hashes[len(records)],
		})
	}
	s.decoded[format.Level] = records
	return records
}

func (s *memoryStream) head() controller.Head {
	l := s.listing
	return controller.Head{
		Stream: l.Stream, Version: l.Version, Live: l.Live, WakeAt: s.wakeAt, Nudges: s.nudges, NudgedBy: slices.Clip(s.nudgedBy),
		Phase: l.Phase, FinishedAt: l.FinishedAt,
	}
}

// Heads gives the streams that exist.
func (m *Memory) Heads(_ context.Context, uids ...string) (heads []controller.Head, _ error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, uid := range uids {
		if s := m.byUID[uid]; s != nil {
			heads = append(heads, s.head())
		}
	}
	return heads, nil
}

// All gives every stream's head, in the order of their opening.
func (m *Memory) All() []controller.Head {
	m.mu.Lock()
	defer m.mu.Unlock()
	heads := make([]controller.Head, 0, len(m.streams))
	for _, s := range m.streams {
		heads = append(heads, s.head())
	}
	return heads
}

// NextWake gives the earliest wake time in the shards, or the zero time.
func (m *Memory) NextWake(shards events.Shards) (next time.Time) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, s := range m.streams {
		if !s.wakeAt.IsZero() && shards.Has(s.listing.Stream.UID) {
			next = moment.Earliest(next, s.wakeAt)
		}
	}
	if len(m.noticed(shards)) > 0 {
		next = moment.Earliest(next, m.Now())
	}
	return next
}

// Listing gives a stream's listing whole.
func (m *Memory) Listing(uid string) projections.Listing {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.byUID[uid].listing
}

// Due gives the streams whose wake time is within that long from now.
func (m *Memory) Due(_ context.Context, shards events.Shards, within time.Duration, limit int) ([]controller.Head, error) {
	due := slices.DeleteFunc(m.All(), func(head controller.Head) bool {
		return !shards.Has(head.Stream.UID) || !moment.Reached(head.WakeAt, m.Now().Add(within))
	})
	slices.SortStableFunc(due, func(a, b controller.Head) int { return a.WakeAt.Compare(b.WakeAt) })
	if limit > 0 {
		due = due[:min(limit, len(due))]
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	return append(due, m.noticed(shards)...), nil
}

// Attended gives the streams of some shards whose last change said so.
func (m *Memory) Attended(_ context.Context, shards events.Shards) (attended []events.Stream, _ error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, s := range m.streams {
		if s.attended && !s.wakeAt.IsZero() && shards.Has(s.listing.Stream.UID) {
			attended = append(attended, s.listing.Stream)
		}
	}
	return attended, nil
}

// Demands gives those of every stream whose last change had any.
func (m *Memory) Demands(context.Context) (all []controller.Demands, _ error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, s := range m.streams {
		if len(s.demands) > 0 {
			all = append(all, controller.Demands{Stream: s.listing.Stream, Demands: s.demands})
		}
	}
	return all, nil
}

// Find gives the listing of the newest stream of that name.
func (m *Memory) Find(_ context.Context, kind events.Kind, namespace, name string, withManifest bool) (projections.Listing, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	s := m.newest(kind, namespace, name)
	if s == nil {
		return projections.Listing{}, controller.ErrNotFound
	}
	listing := s.listing
	listing.Checkpoint, listing.Spending = nil, nil
	if !withManifest {
		listing.Manifest = nil
	}
	return listing, nil
}

// Checkpoint gives the last one that a listing of the stream carried, or nil.
func (m *Memory) Checkpoint(_ context.Context, uid string) (json.RawMessage, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if s := m.byUID[uid]; s != nil {
		return s.listing.Checkpoint, nil
	}
	return nil, nil
}

// SaveLog keeps a log in place of the one that its caller has read.
func (m *Memory) SaveLog(_ context.Context, workflowUID, pod, container string, replaced, compressed []byte) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	key := [3]string{workflowUID, pod, container}
	if m.logs[key] != nil && !slices.Equal(m.logs[key], replaced) {
		return controller.ErrConflict
	}
	m.logs[key] = compressed
	return nil
}

// SavedLog gives what SaveLog has kept.
func (m *Memory) SavedLog(_ context.Context, workflowUID, pod, container string) ([]byte, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if saved := m.logs[[3]string{workflowUID, pod, container}]; saved != nil {
		return saved, nil
	}
	return nil, controller.ErrNotFound
}
