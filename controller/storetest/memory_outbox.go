package storetest

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/wakeline/wakeline/controller"
	"github.com/wakeline/wakeline/domain/moment"
	"github.com/wakeline/wakeline/domain/notifier"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

// memoryOutbox has what notifiers are yet to send.
type memoryOutbox struct {
	occurrences []notifier.Occurrence
	position    int64
	incidents   map[string]keptIncident
	deliveries  []waitingDelivery
}

type keptIncident struct {
	notifier.Incident
	namespace string
}

type waitingDelivery struct {
	notifier.Delivery
	notifier string
}

func (o memoryOutbox) clone() memoryOutbox {
	return memoryOutbox{slices.Clone(o.occurrences), o.position, maps.Clone(o.incidents), slices.Clone(o.deliveries)}
}

// updateOutbox is a change's part in its commit.
func (m *Memory) updateOutbox(change controller.Change) {
	o := &m.outbox
	o.deliveries = slices.DeleteFunc(o.deliveries, func(d waitingDelivery) bool {
		return d.notifier == change.Stream.UID && slices.Contains(change.Settled, d.ID)
	})
	for _, occurrence := range change.Occurrences {
		isKept := slices.ContainsFunc(o.occurrences, func(other notifier.Occurrence) bool { return other.ID == occurrence.ID })
		if !isKept && slices.ContainsFunc(m.streams, isLiveNotifier) {
			o.position++
			occurrence.Position = o.position
			o.occurrences = append(o.occurrences, occurrence)
		}
	}
}

func isLiveNotifier(s *memoryStream) bool {
	return s.listing.Live && s.listing.Stream.Kind == events.KindNotifier
}

func isIn(shards events.Shards, occurrence notifier.Occurrence) bool {
	return shards&(1<<notifier.Shard(occurrence.Namespace)) != 0
}

// NextOccurrence gives when the first of some shards' is due, or the zero time.
func (m *Memory) NextOccurrence(shards events.Shards) (next time.Time) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, occurrence := range m.outbox.occurrences {
		if isIn(shards, occurrence) {
			next = moment.Earliest(next, slices.MaxFunc([]time.Time{occurrence.DueAt, m.Now()}, time.Time.Compare))
		}
	}
	return next
}

// Unrouted gives the namespaces of some shards that have an occurrence which is due.
func (m *Memory) Unrouted(_ context.Context, shards events.Shards) (namespaces []string, _ error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, occurrence := range m.outbox.occurrences {
		if isIn(shards, occurrence) && !occurrence.DueAt.After(m.Now()) && !slices.Contains(namespaces, occurrence.Namespace) {
			namespaces = append(namespaces, occurrence.Namespace)
		}
	}
	return namespaces, nil
}

// Occurrences gives the first of a namespace's that are due.
func (m *Memory) Occurrences(_ context.Context, namespace string, limit int) (due []notifier.Occurrence, _ error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, occurrence := range m.outbox.occurrences {
		if occurrence.Namespace == namespace && !occurrence.DueAt.After(m.Now()) && len(due) < limit {
			due = append(due, occurrence)
		}
	}
	return due, nil
}

// NotifiersOf gives the live ones of a namespace, and those that are for all.
func (m *Memory) NotifiersOf(_ context.Context, namespace string) (found []projections.Listing, _ error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, s := range m.streams {
		if isLiveNotifier(s) && (s.listing.Stream.Namespace == namespace || projections.NotifierStatusOf(s.listing).AllNamespaces) {
			found = append(found, s.listing)
		}
	}
	return found, nil
}

// Incidents gives those of some series in a namespace.
func (m *Memory) Incidents(_ context.Context, namespace string, series []string) (found []notifier.Incident, _ error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, name := range slices.Sorted(maps.Keys(m.outbox.incidents)) {
		if kept := m.outbox.incidents[name]; kept.namespace == namespace && slices.Contains(series, kept.Series) {
			found = append(found, kept.Incident)
		}
	}
	return found, nil
}

// Route replaces occurrences with deliveries, and nudges their notifiers.
func (m *Memory) Route(_ context.Context, namespace string, taken []notifier.Occurrence, routing notifier.Routing) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	o := &m.outbox
	left := slices.DeleteFunc(slices.Clone(o.occurrences), func(kept notifier.Occurrence) bool {
		return slices.ContainsFunc(taken, func(t notifier.Occurrence) bool { return t.Position == kept.Position && t.ID == kept.ID })
	})
	if len(left)+len(taken) != len(o.occurrences) {
		return controller.ErrConflict
	}
	o.occurrences = left
	if o.incidents == nil {
		o.incidents = map[string]keptIncident{}
	}
	for _, incident := range routing.Incidents {
		o.incidents[incident.Name] = keptIncident{incident, namespace}
	}
	for _, parcel := range routing.Parcels {
		for _, uid := range parcel.Notifiers {
			o.deliveries = append(o.deliveries, waitingDelivery{notifier.Delivery{Message: parcel.Message, QueuedAt: m.Now()}, uid})
		}
	}
	for _, uid := range routing.Notifiers() {
		m.nudge(uid, uid)
	}
	return nil
}

// Deliveries gives the first that wait for a notifier.
func (m *Memory) Deliveries(_ context.Context, notifierUID string, limit int) (waiting []notifier.Delivery, _ error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, delivery := range m.outbox.deliveries {
		if delivery.notifier == notifierUID && len(waiting) < limit {
			waiting = append(waiting, delivery.Delivery)
		}
	}
	return waiting, nil
}

// ListingOf gives that of a stream of any kind.
func (m *Memory) ListingOf(_ context.Context, uid string, withManifest bool) (projections.Listing, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	s := m.byUID[uid]
	if s == nil {
		return projections.Listing{}, controller.ErrNotFound
	}
	listing := s.listing
	if !withManifest {
		listing.Manifest = nil
	}
	return listing, nil
}
