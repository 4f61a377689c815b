package storetest

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/wakeline/wakeline/controller"
	"github.com/wakeline/wakeline/events"
)

type memoryLease struct {
	reads                events.Level
	heldSince, expiresAt time.Time
}

// Join opens the same store for another replica, which reads format.
func (m *Memory) Join(format events.Format) (*Memory, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	joined := &Memory{memoryDatabase: m.memoryDatabase, levels: controller.NewLevels(format)}
	joined.witness.Saw(m.extent.Latest)
	return joined, joined.levels.Hear(m.level)
}

// Level is the store's format level, as of the last Renew.
func (m *Memory) Level() events.Level { return m.levels.Writable() }

// Renew takes or extends a lease, raises the level if it can, and gives all that have a lease.
func (m *Memory) Renew(_ context.Context, replica string, length time.Duration) ([]string, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if err := m.levels.Hear(m.level); err != nil {
		return nil, err
	}
	now := m.Now()
	maps.DeleteFunc(m.leases, func(_ string, lease memoryLease) bool { return !lease.expiresAt.After(now) })
	own, held := m.leases[replica]
	if !held {
		own.heldSince = now
	}
	own.reads, own.expiresAt = m.levels.Format.Level, now.Add(length)
	m.leases[replica] = own

	readByAll := own.reads
	for _, lease := range m.leases {
		readByAll = min(readByAll, lease.reads)
	}
	if now.Sub(own.heldSince) >= length {
		m.level = max(m.level, readByAll)
	}
	return slices.Sorted(maps.Keys(m.leases)), m.levels.Hear(m.level)
}

// Resign ends a lease now.
func (m *Memory) Resign(_ context.Context, replica string) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.leases, replica)
	return nil
}

// Tell loses the news, as it may.
func (m *Memory) Tell(controller.News) {}
