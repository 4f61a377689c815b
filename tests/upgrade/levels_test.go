package upgrade

import (
	"fmt"
	"net/http"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/events/eventstest"
	"github.com/wakeline/wakeline/tests/harness"
)

func TestAReplicaStopsAndDoesNotStartAgainOnceTheLevelIsAboveItsOwn(t *testing.T) {
	t.Parallel()
	d := emptyDatabase(t)
	d.onDatabase("verify")
	arguments := append(d.serveArguments(emptyCluster(t), harness.FreePort(t)), "--token", "test")
	var log strings.Builder
	replica := exec.CommandContext(t.Context(), harness.Program, arguments...)
	replica.Stderr = &log
	require.NoError(t, replica.Start())
	harness.Eventually(t, "it has a lease", func() bool { return d.sql("SELECT count(*) FROM replicas") == "1\n" })

	d.sql(fmt.Sprint("UPDATE installation SET format_level = ", eventstest.NextLevel))
	require.Error(t, replica.Wait())
	assert.Contains(t, log.String(), "a newer release has raised the database's format level")
	said, err := exec.CommandContext(t.Context(), harness.Program, arguments...).CombinedOutput()
	require.Error(t, err)
	assert.Contains(t, string(said), fmt.Sprintf("to %d, and this one reads up to %d", eventstest.NextLevel, events.Latest))
}

func TestReadsAndCommandsSayThatANewerReleaseHasWritten(t *testing.T) {
	t.Parallel()
	d := restore(t, `SET session_replication_role = replica;
UPDATE events SET payload = (payload::jsonb || '{"novel": 1}')::json
WHERE version = 2 AND stream IN (SELECT uid FROM streams WHERE name IN ('on-suspend', 'yearly', 'Mutex/deploy', 'library'))`)
	server := d.serve()
	for _, request := range []string{
		"GET workflows/default/on-suspend", "GET workflows/default/on-suspend/history",
		"GET workflows/default/on-suspend/explain", "PUT workflows/default/on-suspend/terminate",
		"GET cron-workflows/default/yearly/explain", "PUT cron-workflows/default/yearly/suspend",
		"GET workflows/default/on-lock/explain", "GET locks/default/Mutex%2Fdeploy/history",
		"GET workflow-templates/default/library/history", "DELETE workflow-templates/default/library",
	} {
		method, route, _ := strings.Cut(request, " ")
		response, body := server.Send(method, "/api/v1/"+route, "application/json", "{}")
		assert.Equal(t, http.StatusServiceUnavailable, response.Status, request)
		assert.Contains(t, body, "it was written by a newer release", request)
	}
	said, err := exec.CommandContext(t.Context(), harness.Program, "rebuild", "--database-url", d.database()).CombinedOutput()
	require.Error(t, err, "it leaves those streams' listings as they are: %s", said)
}
