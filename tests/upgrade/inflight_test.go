package upgrade

import (
	"net/http"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/tests/harness"
)

// lastTimer is when every timer and backoff of the corpus has passed.
var lastTimer = time.Date(2027, 1, 2, 17, 50, 0, 0, time.UTC)

// ask makes a request under /api/v1, which must succeed.
func ask(server *harness.Server, method, route, body string) string {
	server.T.Helper()
	response, answer := server.Send(method, "/api/v1/"+route, "application/json", body)
	require.Equal(server.T, http.StatusOK, response.Status, answer)
	return answer
}

func succeeds(server *harness.Server, name string) harness.History {
	server.T.Helper()
	status, history := server.Finish(name)
	assert.Equal(server.T, events.Succeeded, status.Phase, "%s: %s", name, status.Message)
	assert.Empty(server.T, history.Names("StreamHalted", "PodLost"), name)
	return history
}

func TestTheReleasesRunsInFlightGoOnToTheirEnd(t *testing.T) {
	t.Parallel()
	if time.Now().Before(lastTimer) {
		t.Skip("this machine's clock is behind the corpus' timers, which end at", lastTimer)
	}
	d := restore(t, "")
	for _, name := range []string{"pods", "artifacts"} {
		require.NoError(t, os.CopyFS(d.folder(name), os.DirFS(filepath.Join(corpus, name))))
	}
	server := d.serve()
	command := func(name, verb, body string) { ask(server, http.MethodPut, "workflows/default/"+name+"/"+verb, body) }
	logOf := func(name string) string { return ask(server, http.MethodGet, "workflows/default/"+name+"/log", "") }

	succeeds(server, "on-timer")
	server.Until(events.KindWorkflow, "on-timer", harness.Has[events.TTLExpired](1))
	assert.Len(t, succeeds(server, "on-backoff").Names("PodCreated"), 2)

	assert.Len(t, succeeds(server, "on-pod").Names("PodCreated"), 4, "the release's two pods do not run again")
	assert.Contains(t, ask(server, http.MethodGet, "workflows/default/on-pod?fields=status.outputs", ""),
		"parameter result artifact")
	server.Until(events.KindWorkflow, "on-pod", harness.Has[events.ArtifactsDeleted](1))
	server.Until(events.KindWorkflow, "on-pod", harness.Has[events.PodDeleted](4))
	assert.Contains(t, logOf("on-pod"), `"content":"result"`)

	command("on-suspend", "set", `{"nodeFieldSelector": "displayName=approve", "outputParameters": "{\"target\": \"eu\"}"}`)
	command("on-suspend", "resume", "{}")
	succeeds(server, "on-suspend")
	assert.Contains(t, logOf("on-suspend"), `"content":"eu"`)

	assert.Empty(t, server.Until(events.KindWorkflow, "on-lock", harness.Has[events.LockAwaited](2)).Names("LockAcquired"))
	server.Apply(newcomer)
	server.Until(events.KindWorkflow, "newcomer", harness.Has[events.LockAwaited](1))
	command("holder", "resume", "{}")
	succeeds(server, "holder")
	reads := harness.Of[events.CacheRead](succeeds(server, "on-lock"))
	require.Len(t, reads, 1)
	assert.True(t, reads[0].Hit, reads[0].Reason)
	succeeds(server, "newcomer")

	command("failed", "retry", `{"parameters": ["code=0"]}`)
	assert.Len(t, succeeds(server, "failed").Names("PodCreated"), 3, "only the step that failed runs again")

	assert.Contains(t, ask(server, http.MethodPost, "cron-workflows/default/yearly/backfill",
		`{"start": "2020-01-01T00:00:00Z", "end": "2022-01-01T00:00:00Z"}`), `"alreadyRun":1`)
	server.Until(events.KindCron, "yearly", harness.Has[events.CronTickFired](2))
	succeeds(server, "yearly-1622509200")

	assert.Contains(t, d.onDatabase("verify", "--digest", filepath.Join(corpus, "digest")), "with 0 faults")
}

// newcomer queues for a lock whose holder and waiters the release recorded.
const newcomer = `{kind: Workflow, metadata: {name: newcomer}, spec: {entrypoint: a,
  synchronization: {mutexes: [{name: deploy}], semaphores: [{database: {key: slots}}]},
  templates: [{name: a, suspend: {duration: "0"}}]}}`
