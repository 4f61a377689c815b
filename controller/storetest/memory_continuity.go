package storetest

import (
	"context"
	"maps"
	"slices"

	"github.com/wakeline/wakeline/controller"
	"github.com/wakeline/wakeline/events"
)

// Standby is a store as it was at some moment.
type Standby struct {
	streams []memoryStream
	logs    map[[3]string][]byte
	extent  controller.Extent
	outbox  memoryOutbox
}

// Standby gives a copy that gets no later commit.
func (m *Memory) Standby() Standby {
	m.mu.Lock()
	defer m.mu.Unlock()
	copied := Standby{logs: maps.Clone(m.logs), extent: m.extent, outbox: m.outbox.clone()}
	for _, s := range m.streams {
		copied.streams = append(copied.streams, s.detached())
	}
	return copied
}

// detached shares nothing that an append changes.
func (s *memoryStream) detached() memoryStream {
	copied := *s
	copied.history, copied.hashes, copied.nudgedBy = slices.Clip(s.history), slices.Clip(s.hashes), slices.Clip(s.nudgedBy)
	copied.decoded = map[events.Level][]events.Record{}
	return copied
}

// Promote has a standby take over, for every replica. What it lacks is lost, and so are the leases.
func (m *Memory) Promote(standby Standby) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.streams, m.byUID, m.logs = nil, map[string]*memoryStream{}, maps.Clone(standby.logs)
	for _, s := range standby.streams {
		promoted := new(s.detached())
		m.streams, m.byUID[s.listing.Stream.UID] = append(m.streams, promoted), promoted
	}
	m.outbox = standby.outbox.clone()
	clear(m.leases)
	life := m.extent.Latest.Life + 1
	m.extent = standby.extent
	m.extent.Latest.Life, m.extent.Inherited, m.extent.InheritedAt = life, m.extent.Latest.Position, m.extent.LatestAt
}

// Continuity says what has become of the store since this replica last asked.
func (m *Memory) Continuity(context.Context) (controller.Continuity, error) {
	return m.witness.Check(func() (controller.Extent, error) {
		m.mu.Lock()
		defer m.mu.Unlock()
		return m.extent, nil
	})
}

// Stranded gives the streams of some shards whose wake time was set by a clock that was ahead.
func (m *Memory) Stranded(_ context.Context, shards events.Shards) (stranded []events.Stream, _ error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, s := range m.streams {
		if !s.wakeAt.IsZero() && s.wakeSetAt.Sub(m.Now()) > controller.ClockSlack && shards.Has(s.listing.Stream.UID) {
			stranded = append(stranded, s.listing.Stream)
		}
	}
	return stranded, nil
}
