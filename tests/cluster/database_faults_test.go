//go:build cluster

package cluster

import (
	"context"
	"fmt"
	"net/http"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wakeline/wakeline/adapters/postgres/postgrestest"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/tests/harness"
)

func (f fixture) awaitAnswer(route, text string) {
	harness.Eventually(f.T, route+" says "+text, func() bool {
		_, body := f.Send(http.MethodGet, route, "", "")
		return strings.Contains(body, text)
	})
}

func TestAFailoverThatLosesCommitsIsToldOfAndLeavesTheRestConsistent(t *testing.T) {
	primary, behind := startPrimary(t), newServer(t)
	f := setUp(t, "--database-url", fmt.Sprintf("host=127.0.0.1,127.0.0.1 port=%d,%d user=wakeline dbname=postgres", primary.port, behind.port))
	const mutex = "synchronization: {mutexes: [{name: m}]},"
	f.Apply(gate("holder", mutex))
	f.Until(workflows, "holder", harness.Has[events.NodeStarted](1))
	behind.run("pg_basebackup", "-d", primary.url(), "-D", behind.folder, "--checkpoint", "fast", "--no-sync")
	f.resume("holder")
	f.Apply(onePod("lost", mutex, shell("true")))
	f.Finish("lost")
	require.Equal(t, events.Succeeded, f.Status("holder").Phase)

	primary.stop(syscall.SIGQUIT)
	behind.startPostgres()
	f.awaitAnswer("/api/v1/audit/?type=HistoryRewound", fmt.Sprintf(`"unknownWorkflows":["%s/lost"]`, f.Namespace))
	f.awaitAnswer("/metrics", "wakeline_history_rewinds_total 1")
	assert.Contains(t, f.Log(), "history has gone back")
	assert.Equal(t, events.Running, f.Status("holder").Phase)
	f.Apply(gate("waiter", mutex))
	f.Until(workflows, "waiter", harness.Has[events.LockAwaited](1))
	f.resume("holder")
	f.Until(workflows, "waiter", harness.Has[events.LockAcquired](1))
	said, err := exec.Command(harness.Program, "verify", "--database-url", behind.url()).CombinedOutput()
	assert.NoError(t, err, "%s", said)
}

func TestTheDatabasesFaultsAreNamedToCallersAndInMetrics(t *testing.T) {
	primary := startPrimary(t)
	f := setUp(t, "--database-url", primary.url())
	isRefusedWith := func(text string) func() bool {
		return func() bool {
			_, err := f.TryApply(gate(fmt.Sprint("w", harness.FreePort(t)), ""))
			return err != nil && strings.Contains(err.Error(), text)
		}
	}

	holder, err := pgx.Connect(t.Context(), primary.url())
	require.NoError(t, err)
	_, err = holder.Exec(t.Context(), "BEGIN; SELECT pg_current_xact_id()")
	require.NoError(t, err)
	f.Apply(gate("held", ""))
	f.awaitAnswer("/api/v1/audit/", `"heldSince"`)
	f.awaitAnswer("/api/v1/audit-stream/", "held back by a transaction")
	f.awaitAnswer("/metrics", "wakeline_audit_held_seconds ")
	require.NoError(t, holder.Close(context.Background()))
	f.awaitAnswer("/api/v1/audit/?name=held", "WorkflowSubmitted")

	setReadOnly := func(value string) {
		postgrestest.Exec(t, primary.url(), "ALTER SYSTEM SET default_transaction_read_only = "+value)
		require.True(t, primary.holds("SELECT pg_reload_conf()"))
	}
	setReadOnly("on")
	f.awaitAnswer("/readyz", "read-only")
	f.awaitAnswer("/metrics", `wakeline_database_unwritable{reason="read_only"} 1`)
	harness.Eventually(t, "a caller is told", isRefusedWith("the database server is read-only"))
	setReadOnly("off")
	f.awaitAnswer("/metrics", `wakeline_database_unwritable{reason="read_only"} 0`)

	postgrestest.Exec(t, primary.url(), `CREATE FUNCTION no_room() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE disk_full; END';
		CREATE TRIGGER no_room BEFORE INSERT ON events EXECUTE FUNCTION no_room()`)
	harness.Eventually(t, "a caller is told, and so are the probe and the scraper", func() bool {
		isTold := isRefusedWith("the database's disk is full")()
		_, readiness := f.Send(http.MethodGet, "/readyz", "", "")
		_, metrics := f.Send(http.MethodGet, "/metrics", "", "")
		return isTold && strings.Contains(readiness, "disk is full") && strings.Contains(metrics, `unwritable{reason="disk_full"} 1`)
	})
}
