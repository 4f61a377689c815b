package postgres_test

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"
	"github.com/rs/zerolog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wakeline/wakeline/adapters/postgres"
	"github.com/wakeline/wakeline/adapters/postgres/postgrestest"
	"github.com/wakeline/wakeline/controller"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	require.Eventually(t, holds, patience, 10*time.Millisecond, what)
}

// monitor returns once the store can write.
func monitor(t *testing.T, store *postgres.Store) {
	var running sync.WaitGroup
	store.Monitor.Hurry()
	running.Go(func() { store.Monitor.Run(t.Context(), zerolog.Nop()) })
	t.Cleanup(running.Wait)
	eventually(t, "the store can write", func() bool { return store.Writable() == nil })
}

func appendAny(t *testing.T, store *postgres.Store) error {
	return store.Append(t.Context(), opening(store, uuid.NewString(), events.WorkflowStarted{}))
}

func execute(t *testing.T, conn *pgx.Conn, statement string) {
	_, err := conn.Exec(t.Context(), statement)
	require.NoError(t, err)
}

func awaitLockWaiter(t *testing.T, conn *pgx.Conn) {
	const query = `SELECT EXISTS (SELECT FROM pg_locks
		WHERE NOT granted AND database = (SELECT oid FROM pg_database WHERE datname = current_database()))`
	for waits := false; !waits; {
		require.NoError(t, conn.QueryRow(t.Context(), query).Scan(&waits))
	}
}

func TestSilentConnectionsAreReplaced(t *testing.T) {
	for name, includesMonitor := range map[string]bool{"all of them": true, "only the pools'": false} {
		t.Run(name, func(t *testing.T) {
			proxy := startProxy(t, postgrestest.NewDatabase(t))
			store := open(t, proxy.url+" pool_ping_timeout=1h")
			require.NoError(t, appendAny(t, store))
			if includesMonitor {
				monitor(t, store)
			}
			proxy.goSilent()
			if !includesMonitor {
				monitor(t, store)
			}
			eventually(t, "a write succeeds", func() bool {
				err := appendAny(t, store)
				assert.NotErrorIs(t, err, context.DeadlineExceeded)
				return err == nil
			})
			assert.Positive(t, store.Met(postgres.FaultSilent))
			eventually(t, "a read succeeds", func() bool {
				_, err := store.Heads(t.Context(), uuid.NewString())
				return err == nil && store.Writable() == nil
			})
		})
	}
}

func TestReadersWhoHoldEveryConnectionStopNeitherTheLeaseNorThePoll(t *testing.T) {
	url := postgrestest.NewDatabase(t)
	store, other := open(t, url+" pool_max_conns=1"), connect(t, url)
	execute(t, other, "BEGIN; LOCK TABLE saved_logs")
	read := make(chan error)
	go func() {
		_, err := store.SavedLog(t.Context(), uuid.NewString(), "pod", "main")
		read <- err
	}()
	awaitLockWaiter(t, other)

	_, renewal := store.Peers().Renew(t.Context(), "a", time.Minute)
	_, check := store.Continuity(t.Context())
	_, poll := store.Due(t.Context(), events.AllShards, 0, 0)
	require.NoError(t, errors.Join(renewal, check, poll, appendAny(t, store)))
	execute(t, other, "COMMIT")
	require.ErrorIs(t, <-read, controller.ErrNotFound)
}

func TestNoConnectionToAReadOnlyServerIsKept(t *testing.T) {
	url := postgrestest.NewDatabase(t)
	store, admin := open(t, url), connect(t, url)
	monitor(t, store)
	setReadOnly := func(value string) {
		execute(t, admin, fmt.Sprintf("ALTER DATABASE %s SET default_transaction_read_only = %s", admin.Config().Database, value))
	}
	setReadOnly("on")
	execute(t, admin, `SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity
		WHERE datname = current_database() AND pid <> pg_backend_pid()`)
	eventually(t, "the store says why it cannot write", func() bool {
		return errors.Is(store.Writable(), controller.ErrReadOnly) && errors.Is(appendAny(t, store), controller.ErrReadOnly)
	})

	setReadOnly("off")
	eventually(t, "it can again", func() bool { return store.Writable() == nil })
	eventually(t, "a write succeeds", func() bool {
		err := appendAny(t, store)
		assert.NotErrorIs(t, err, controller.ErrReadOnly)
		return err == nil
	})
}

func TestALockedRowHoldsUpOnlyItsOwnStream(t *testing.T) {
	for _, table := range []string{"streams", "listings"} {
		url := postgrestest.NewDatabase(t)
		store, other := open(t, url), connect(t, url)
		locked := newStory(t, store, events.KindWorkflow, "team", "locked").add(submitted(nil))
		change := locked.change(events.WorkflowStarted{})
		execute(t, other, "BEGIN; SELECT FROM "+table+" WHERE name = 'locked' FOR UPDATE")

		var writers sync.WaitGroup
		for range 3 {
			writers.Go(func() {
				assert.ErrorIs(t, store.Append(controller.WithoutPatience(t.Context()), change), controller.ErrLocked)
			})
			writers.Go(func() { assert.NoError(t, appendAny(t, store)) })
		}
		writers.Wait()
		assert.Equal(t, 3, store.Met(postgres.FaultLocked))
		if table == "streams" {
			require.ErrorIs(t, store.SaveLog(t.Context(), locked.UID, "pod", "main", nil, []byte("log")), controller.ErrLocked)
		}
		execute(t, other, "COMMIT")
		require.NoError(t, store.Append(t.Context(), change))
	}
}

func TestAFullDiskIsNamed(t *testing.T) {
	url := postgrestest.NewDatabase(t)
	store := open(t, url)
	execute(t, connect(t, url), `
		CREATE FUNCTION no_room() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE disk_full; END';
		CREATE TRIGGER no_room BEFORE INSERT ON events EXECUTE FUNCTION no_room()`)
	require.ErrorIs(t, appendAny(t, store), controller.ErrDiskFull)
	require.ErrorIs(t, store.Writable(), controller.ErrDiskFull)
	assert.Equal(t, 1, store.Met(postgres.FaultDiskFull))
}

func TestCommitsThatAreGoneAreNoticedOnceAndAPurgeIsNot(t *testing.T) {
	url := postgrestest.NewDatabase(t)
	writer, bystander := open(t, url), open(t, url)
	check := func(store *postgres.Store) controller.Continuity {
		found, err := store.Continuity(t.Context())
		require.NoError(t, err)
		return found
	}
	purged := removed(t, writer, "purged")
	_, err := writer.Purge(t.Context(), purged.UID, "admin", "")
	require.NoError(t, err)
	assert.Zero(t, check(writer))

	kept := removed(t, writer, "kept")
	lost := removed(t, writer, "lost")
	assert.Zero(t, check(bystander))
	postgrestest.Exec(t, url, "DELETE FROM events WHERE stream = $1", lost.UID)
	for _, store := range []*postgres.Store{writer, bystander} {
		assert.Equal(t, controller.Continuity{Broken: true, Rewound: true, KeptUntil: kept.history[3].Time}, check(store))
		assert.Zero(t, check(store))
		assert.Equal(t, 1, store.Rewinds())
	}
}

func TestWhatWasSetByAClockThatWasAheadIsFound(t *testing.T) {
	url := postgrestest.NewDatabase(t)
	store := open(t, url)
	var stranded events.Stream
	for _, name := range []string{"sound", "stranded"} {
		story := newStory(t, store, events.KindWorkflow, "team", name)
		story.wakeAt = store.Now().Add(2 * time.Hour)
		stranded = story.add(submitted(nil)).Stream
		_, err := store.Peers().Renew(t.Context(), name, 2*time.Hour)
		require.NoError(t, err)
	}
	postgrestest.Exec(t, url, "UPDATE streams SET wake_set_at = wake_set_at + interval '1 hour' WHERE name = 'stranded'")
	postgrestest.Exec(t, url, "UPDATE replicas SET renewed_at = renewed_at + interval '1 hour' WHERE name = 'stranded'")

	found, err := store.Stranded(t.Context(), events.AllShards)
	require.NoError(t, err)
	assert.Equal(t, []events.Stream{stranded}, found)
	_, err = store.Peers().Renew(t.Context(), "sound", time.Hour)
	require.NoError(t, err)
	leaseholders, err := store.Figures.Leaseholders(t.Context())
	require.NoError(t, err)
	assert.Equal(t, []string{"sound"}, leaseholders)
}

func TestAHeldFeedSaysSinceWhen(t *testing.T) {
	url := postgrestest.NewDatabase(t)
	store, other := open(t, url), connect(t, url)
	removed(t, store, "shown")
	_, cursor := follow(t, store, projections.AuditQuery{}, 4)
	execute(t, other, "BEGIN; SELECT pg_current_xact_id()")
	held := newStory(t, store, events.KindWorkflow, "team", "held")
	held.at = store.Now().Add(-time.Minute)
	held.add(submitted(nil))

	page, err := store.Audit(t.Context(), projections.AuditQuery{After: cursor, Limit: 10})
	require.NoError(t, err)
	assert.Empty(t, page.Events)
	assert.Equal(t, held.at, page.HeldSince)
	execute(t, other, "COMMIT")
	follow(t, store, projections.AuditQuery{After: cursor}, 1)
	since, err := store.HeldSince(t.Context())
	require.NoError(t, err)
	assert.Zero(t, since)
}
