//go:build browser

package browser

import (
	"fmt"
	"net/http"
	"path/filepath"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/tests/harness"
)

func TestPagesNoticeThatTheDatabaseIsAwayAndRecover(t *testing.T) {
	folder := dataFolder(t)
	server := startDevIn(t, folder, harness.FreePort(t))
	server.Apply(`{kind: Workflow, metadata: {name: job}, spec: ` + waits + `}`)
	beside, err := pgx.Connect(t.Context(), "user=wakeline dbname=template1 host="+filepath.Join(folder, "dev", "postgres"))
	require.NoError(t, err)
	setOpen := func(isOpen bool) {
		_, err := beside.Exec(t.Context(), fmt.Sprint("ALTER DATABASE postgres ALLOW_CONNECTIONS ", isOpen))
		require.NoError(t, err)
		_, err = beside.Exec(t.Context(), "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = 'postgres' AND NOT $1", isOpen)
		require.NoError(t, err)
	}
	b := openTab(t, server.Server)
	b.expected = []string{"status of 503", "status of 500"}
	b.signIn("test", "/audit")
	b.fill("#filters [name=actor]", "admin\r")
	b.lists("#results .actor", "admin")
	b.until(`history.back() ?? true`)
	b.until(`document.querySelector("#filters [name=actor]").value === "" && document.querySelectorAll("#results .actor").length > 1`)
	b.enter("#results summary", "")
	setOpen(false)
	b.sees("#toast", "does not answer")
	b.open("/workflows")
	b.sees("#problem", "")
	setOpen(true)
	require.NoError(t, beside.Close(t.Context()))
	b.sees("#results a.row", "job")

	b.open("/audit")
	b.enter("#results summary", "")
	b.until(`fetch("/signout", {method: "POST"})`)
	b.sees("h1", "Sign in")
}

func TestTheAuditOfASharedLockHasNoUIDOfAnotherTenant(t *testing.T) {
	people := withPeople(t, map[string]string{"viewer": "role: viewer, namespaces: [default]"})
	server := startDev(t, append(people, "--shared-lock-namespaces", "default")...)
	const locked = `{kind: Workflow, metadata: {name: %s}, spec: {entrypoint: main, templates: [{name: main, suspend: {},
		synchronization: {mutexes: [{name: shared, namespace: default}]}}]}}`
	other := server.As("test", "other")
	uid := string(other.Apply(fmt.Sprintf(locked, "secret")).Metadata.UID)
	other.Until(events.KindWorkflow, "secret", harness.Has[events.LockAcquired](1))
	own := string(server.Apply(fmt.Sprintf(locked, "ours")).Metadata.UID)
	b := openTab(t, server.Server)
	b.signIn("viewer"+tokenSuffix, "/audit?kind=Lock")
	b.sees("#results", own)
	viewer := server.As("viewer"+tokenSuffix, "default")
	for _, route := range []string{"/audit?kind=Lock", "/locks", "/api/v1/locks/default", "/api/v1/audit/default"} {
		response, answer := viewer.Send(http.MethodGet, route, "", "")
		assert.Equal(t, http.StatusOK, response.Status, route)
		assert.NotContains(t, answer, uid, route)
		assert.NotContains(t, answer, "secret", route)
	}
}
