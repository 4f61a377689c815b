// Package postgres is the event store. It keeps no session state, so a pooler in transaction mode can
// sit in between.
//
// Static statements are in the package queries, which sqlc generates. Those that depend on a search's conditions are
// built with a filter. Either way, an error names its query.
package postgres

import (
	"context"
	"fmt"

	"github.com/wakeline/wakeline/controller"
	"github.com/wakeline/wakeline/events"
)

// Store opens a database and wires one part for each job. No part refers back to it. Those that are embedded make
// up the interfaces that the controller and the front doors declare.
type Store struct {
	// Installation tells this database's objects in a cluster from another's. Secret is its own key.
	Installation string
	Secret       []byte

	*Clock
	*Appender
	*Histories
	*Listings
	*Overview
	*Usage
	*AuditFeed
	*SavedLogs
	*BridgeMirrors
	*Sessions
	*Purger
	*Timeline
	*Health
	*Trimmer
	*Outbox

	Monitor   *Monitor
	Figures   *Figures
	Integrity *Integrity

	pools  *pools
	levels *controller.Levels
}

// Open connects, and brings the schema up to date. It refuses a database whose format level is above this release's.
func Open(ctx context.Context, url string) (*Store, error) { return OpenAs(ctx, url, events.Current) }

// OpenAs is Open for a release that reads format.
func OpenAs(ctx context.Context, url string, format events.Format) (*Store, error) {
	pools, err := connect(ctx, url)
	if err != nil {
		return nil, err
	}
	s := wire(pools, controller.NewLevels(format))
	if err := s.prepare(ctx); err != nil {
		pools.close()
		return nil, err
	}
	s.start(context.WithoutCancel(ctx))
	return s, nil
}

func wire(pools *pools, levels *controller.Levels) *Store {
	pool := pools.shared
	plain, search := on(timely{pool}), searcher{pool}
	polls := on(timely{pools.reserved})
	clock := &Clock{queries: polls}
	appender := newAppender(pools, clock, levels)
	histories := &Histories{queries: plain, polls: polls, clock: clock, format: levels.Format}
	listings := &Listings{queries: plain, search: search}
	return &Store{
		Clock: clock, Appender: appender, Histories: histories, Listings: listings, Health: appender.health,
		pools: pools, levels: levels,

		Timeline:      &Timeline{queries: polls, clock: clock, witness: appender.witness},
		Monitor:       newMonitor(pools, appender.health, clock),
		Overview:      &Overview{search: search, histories: histories},
		Usage:         &Usage{queries: plain, search: search},
		AuditFeed:     &AuditFeed{search: search, clock: clock},
		SavedLogs:     &SavedLogs{queries: plain},
		BridgeMirrors: &BridgeMirrors{queries: plain},
		Sessions:      &Sessions{queries: plain},
		Purger:        &Purger{pool: pool, clock: clock, appender: appender, histories: histories, listings: listings},
		Trimmer:       &Trimmer{pool: pool, clock: clock, appender: appender},
		Outbox:        &Outbox{queries: plain, pool: pool, clock: clock, levels: levels, listings: listings},
		Figures:       &Figures{queries: plain, tallies: on(plannedAnew{pool})},
		Integrity:     &Integrity{pool: pool, scanner: scanner{pool}, histories: histories},
	}
}

func (s *Store) prepare(ctx context.Context) error {
	if err := migrate(ctx, s.pools.shared); err != nil {
		return fmt.Errorf("migrate the database: %w", err)
	}
	installation, err := on(s.pools.shared).Installation(ctx)
	if err != nil {
		return err
	}
	s.Installation, s.Secret = installation.ID, installation.Secret
	if err := s.levels.Hear(events.Level(installation.FormatLevel)); err != nil {
		return err
	}
	if _, err := s.Continuity(ctx); err != nil {
		return err
	}
	if err := s.Monitor.checkAtStart(ctx); err != nil {
		return err
	}
	return s.synchronise(ctx)
}

// Ping reports whether the database answers.
func (s *Store) Ping(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 2*pingTimeout)
	defer cancel()
	return s.pools.shared.Ping(ctx)
}

// Close lets go of the database. Nothing may be appending.
func (s *Store) Close() {
	s.stop()
	s.pools.close()
}
