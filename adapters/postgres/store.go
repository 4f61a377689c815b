// Package postgres is the event store. It keeps no session state, so a pooler in transaction mode can
// sit in between.
package postgres

import (
	"context"
	"embed"
	"fmt"
	"sync"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/pressly/goose/v3"

	"github.com/wakeline/wakeline/controller"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/migrations"
)

//go:embed sql/*.sql
var queries embed.FS

func query(name string) string {
	text, err := queries.ReadFile("sql/" + name + ".sql")
	if err != nil {
		panic(err)
	}
	return string(text)
}

// Store is a controller.Store on Postgres.
type Store struct {
	// Installation tells this database's objects in a cluster from another's. Secret is its own key.
	Installation string
	Secret       []byte

	pool, reserved *pgxpool.Pool
	// pooled says that a pooler sits in between.
	pooled bool
	clock  clock
	levels *controller.Levels

	appends   chan *pendingAppend
	stop      context.CancelFunc
	committer sync.WaitGroup
}

// Open connects, and brings the schema up to date. It refuses a database whose format level is above this release's.
func Open(ctx context.Context, url string) (*Store, error) { return OpenAs(ctx, url, events.Current) }

// OpenAs is Open for a release that reads format.
func OpenAs(ctx context.Context, url string, format events.Format) (*Store, error) {
	s := &Store{appends: make(chan *pendingAppend, maxBatchStreams), levels: controller.NewLevels(format)}
	if err := s.connect(ctx, url); err != nil {
		return nil, err
	}
	if err := s.prepare(ctx); err != nil {
		s.disconnect()
		return nil, err
	}
	running, stop := context.WithCancel(context.WithoutCancel(ctx))
	s.stop = stop
	s.committer.Go(func() { s.commitBatches(running) })
	return s, nil
}

func (s *Store) prepare(ctx context.Context) error {
	if err := migrate(ctx, s.pool); err != nil {
		return fmt.Errorf("migrate the database: %w", err)
	}
	var level events.Level
	row := s.pool.QueryRow(ctx, "SELECT id, secret, format_level FROM installation")
	if err := row.Scan(&s.Installation, &s.Secret, &level); err != nil {
		return fmt.Errorf("read the installation: %w", err)
	}
	if err := s.levels.Hear(level); err != nil {
		return err
	}
	return s.clock.synchronise(ctx, s.pool)
}

// migrationLock is "wakeline" as a number.
const migrationLock = 0x77616b656c696e65

// migrate holds its lock in a transaction of its own: that ends with a killed process, and needs no session.
func migrate(ctx context.Context, pool *pgxpool.Pool) error {
	holder, err := pgx.ConnectConfig(ctx, pool.Config().ConnConfig)
	if err != nil {
		return err
	}
	defer holder.Close(ctx) //nolint:errcheck // Closing ends the transaction either way.
	if _, err := holder.Exec(ctx, fmt.Sprintf("BEGIN; SELECT pg_advisory_xact_lock(%d)", int64(migrationLock))); err != nil {
		return err
	}
	provider, err := goose.NewProvider(goose.DialectPostgres, stdlib.OpenDBFromPool(pool), migrations.Files)
	if err != nil {
		return err
	}
	defer provider.Close() //nolint:errcheck // It only hands connections back to the pool.
	stored, known, err := provider.GetVersions(ctx)
	if err == nil && stored > known {
		err = fmt.Errorf("its schema is version %d, from a newer release; this one knows version %d", stored, known)
	}
	if err == nil {
		_, err = provider.Up(ctx)
	}
	return err
}

// Ping reports whether the database answers.
func (s *Store) Ping(ctx context.Context) error { return s.pool.Ping(ctx) }

// Close lets go of the database. Nothing may be appending.
func (s *Store) Close() {
	s.stop()
	s.committer.Wait()
	s.disconnect()
}
