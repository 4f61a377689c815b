package upgrade

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/rs/zerolog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wakeline/wakeline/adapters/embedded"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/tests/harness"
)

// fenced is what the release logs when it is refused.
const fenced = "a newer release has taken this database over"

func release(t *testing.T) string { return filepath.Join(harness.Release(t), "wakeline") }

// emptyCluster gives the kubeconfig of an API server that has nothing, for workflows that need no pod.
func emptyCluster(t *testing.T) string {
	server := httptest.NewServer(http.NotFoundHandler())
	t.Cleanup(server.Close)
	path := filepath.Join(t.TempDir(), "kubeconfig")
	config := fmt.Sprintf(`{current-context: a, contexts: [{name: a, context: {cluster: a}}],
  clusters: [{name: a, cluster: {server: %q}}]}`, server.URL)
	require.NoError(t, os.WriteFile(path, []byte(config), 0o600))
	return path
}

func emptyDatabase(t *testing.T) dataDir {
	d := dataDir{t, t.TempDir()}
	require.NoError(t, os.MkdirAll(d.folder(), 0o700))
	database, err := embedded.Start(t.Context(), d.folder(), zerolog.Nop())
	require.NoError(t, err)
	t.Cleanup(database.Stop)
	return d
}

func (d dataDir) serveArguments(kubeconfig string, port int) []string {
	return []string{
		"serve", "--database-url", d.database(), "--kubeconfig", kubeconfig, "--kubernetes-events=false",
		"--listen", fmt.Sprint("127.0.0.1:", port),
	}
}

// queued takes a mutex, and holds it through a step that waits for that long, or with "" until it is resumed.
func queued(name, duration string) string {
	return fmt.Sprintf(`{kind: Workflow, metadata: {name: %s}, spec: {entrypoint: a,
  synchronization: {mutexes: [{name: turn}]}, templates: [{name: a, suspend: {duration: %q}}]}}`, name, duration)
}

const ticking = `{kind: CronWorkflow, metadata: {name: ticking, annotations: {wakeline.io/catch-up: "true"}},
  spec: {schedules: ["@every 1s"], workflowSpec: {entrypoint: a, templates: [{name: a, suspend: {duration: "0"}}]}}}`

// fingerprint changes with any write to a history, a wake time or a listing.
const fingerprint = `SELECT md5(string_agg(concat(streams, listings), '' ORDER BY uid))
FROM streams LEFT JOIN listings ON stream = uid`

func TestTheReleaseDoesNoHarmBesideTodaysBuild(t *testing.T) {
	t.Parallel()
	program, kubeconfig, d := release(t), emptyCluster(t), emptyDatabase(t)
	serve := func(program string) *harness.Server {
		port := harness.FreePort(t)
		return harness.StartProgram(t, program, port, "default", d.serveArguments(kubeconfig, port)...)
	}

	old := serve(program)
	old.Apply(queued("removed", "0"))
	succeeds(old, "removed")
	ask(old, http.MethodDelete, "workflows/default/removed", "")
	old.Apply(queued("holder", ""))
	old.Until(events.KindWorkflow, "holder", harness.Has[events.NodeStarted](1))
	old.Apply(queued("waiter", "0"))
	old.Apply(ticking)
	old.Apply("{kind: WorkflowTemplate, metadata: {name: stored}, spec: {templates: [{name: a, suspend: {}}]}}")
	old.Until(events.KindCron, "ticking", harness.Has[events.CronTickFired](2))

	today := serve(harness.Program)
	today.Apply(queued("newcomer", "0"))
	ask(today, http.MethodPut, "workflows/default/holder/resume", "{}")
	for _, name := range []string{"holder", "waiter", "newcomer"} {
		succeeds(today, name)
	}
	checkTicks(today)
	assert.Equal(t, fmt.Sprintln(events.Latest), d.sql("SELECT format_level FROM replicas"), "only today's has a lease")

	// With today's build gone and work due, whatever changes is the release's doing.
	today.Apply(queued("left", ""))
	today.Stop()
	d.sql("UPDATE streams SET wake_at = now() WHERE wake_at IS NOT NULL")
	before := d.sql(fingerprint)
	checkRefusals(old)
	assert.Equal(t, before, d.sql(fingerprint))
	assert.Equal(t, "0\n", d.sql("SELECT count(*) FROM replicas"))
	assert.Equal(t, "0\n", d.sql("SELECT count(*) FROM events WHERE type = 'StreamHalted'"))
	assert.Contains(t, old.Log(), fenced)
	assert.Contains(t, d.onDatabase("verify"), "with 0 faults")

	old.Stop()
	said, err := exec.CommandContext(t.Context(), program, "verify", "--database-url", d.database()).CombinedOutput()
	require.Error(t, err)
	assert.Contains(t, string(said), "from a newer release")
}

// checkTicks waits for the cron to go on under today's build, and finds no tick left out or fired twice.
func checkTicks(today *harness.Server) {
	soFar := len(today.Until(events.KindCron, "ticking", harness.Has[events.CronTickFired](1)).Names("CronTickFired"))
	history := today.Until(events.KindCron, "ticking", harness.Has[events.CronTickFired](soFar+2))
	ticks := harness.Of[events.CronTickFired](history)
	for i, tick := range ticks[1:] {
		assert.Equal(today.T, time.Second, tick.ScheduledTime.Sub(ticks[i].ScheduledTime))
	}
}

// checkRefusals finds that the release takes no write and shows no history, and says so as an outage would.
func checkRefusals(old *harness.Server) {
	const workflow = `{"workflow": {"metadata": {"name": "late"},
  "spec": {"entrypoint": "a", "templates": [{"name": "a", "suspend": {}}]}}}`
	for _, request := range []struct{ method, route, body string }{
		{http.MethodPost, "workflows/default", workflow},
		{http.MethodPut, "workflows/default/left/terminate", "{}"},
		{http.MethodDelete, "workflows/default/holder", ""},
		{http.MethodPost, "workflows/default/removed/purge", "{}"},
		{http.MethodPut, "cron-workflows/default/ticking/suspend", "{}"},
		{http.MethodDelete, "workflow-templates/default/stored", ""},
		{http.MethodPost, "sync/default", `{"type": "DATABASE", "key": "a", "limit": 1}`},
		{http.MethodDelete, "caches/default/a", ""},
		{http.MethodGet, "workflows/default/newcomer", ""},
		{http.MethodGet, "workflows/default/newcomer/history", ""},
		{http.MethodGet, "workflows/default/newcomer/explain", ""},
		{http.MethodGet, "audit/default", ""},
	} {
		response, body := old.Send(request.method, "/api/v1/"+request.route, "application/json", request.body)
		assert.Equal(old.T, http.StatusInternalServerError, response.Status, "%v: %s", request, body)
	}
}

// The bridge and the saving of logs need a cluster, so their statements are taken from the release's source.
func TestTheReleaseCanNeitherMirrorNorSaveLogs(t *testing.T) {
	t.Parallel()
	statements := filepath.Join(harness.Release(t), "source/adapters/postgres/sql")
	d := restore(t, "")
	d.serve()
	uid := strings.TrimSpace(d.sql("SELECT uid FROM streams WHERE name = 'holder'"))
	for file, use := range map[string]struct{ arguments, refusal string }{
		"save_log.sql":    {fmt.Sprintf("'%s', 'pod', 'main', 'text'", uid), `"format_level"`},
		"save_mirror.sql": {fmt.Sprintf("'Workflow', 'a', 'a', '%s', '', '', '{}', 0", uid), `"object"`},
	} {
		script := fmt.Sprintf("PREPARE old AS %s; EXECUTE old (%s)", read(t, filepath.Join(statements, file)), use.arguments)
		said, err := exec.CommandContext(t.Context(), "psql", d.database(), "--command", script).CombinedOutput()
		require.Error(t, err, file)
		assert.Contains(t, string(said), use.refusal, file)
	}
}

// uploading waits for a file, and then has outputs that are too large for its termination message.
const uploading = `{kind: Workflow, metadata: {name: uploading}, spec: {entrypoint: main, templates: [
  {name: main, steps: [[{name: hold, template: hold}], [{name: after, template: after}]]},
  {name: hold, outputs: {parameters: [{name: lines, valueFrom: {path: /tmp/lines}}]},
   container: {image: a, command: [sh, -c, 'until [ -e /shared/go ]; do sleep 0.1; done; seq 20000 >/tmp/lines'],
               volumeMounts: [{name: shared, mountPath: /shared}]}},
  {name: after, container: {image: a, command: ['true']}}],
  volumeClaimTemplates: [{metadata: {name: shared}, spec: {accessModes: [ReadWriteOnce]}}]}}`

func TestAPodOfTheReleaseKeepsItsOutputsThroughTheUpgrade(t *testing.T) {
	t.Parallel()
	d, port := dataDir{t, harness.DataDir(t)}, harness.FreePort(t)
	old := harness.StartProgram(t, release(t), port, "default", d.arguments(port)...)
	old.Apply(uploading)
	old.Until(events.KindWorkflow, "uploading", harness.Has[events.PodRunning](1))

	d.onDatabase("verify") // Like every command of today's, it migrates.
	volumes, err := filepath.Glob(d.folder("pods", "objects", "*", "data"))
	require.NoError(t, err)
	require.Len(t, volumes, 1)
	require.NoError(t, os.WriteFile(filepath.Join(volumes[0], "go"), nil, 0o600))
	harness.Eventually(t, "the release has refused the upload", func() bool {
		return strings.Contains(old.Log(), "/shim/v1/outputs/")
	})
	old.Stop()

	today := harness.Start(t, port, "default", d.arguments(port)...)
	assert.Len(t, succeeds(today, "uploading").Names("PodCreated"), 2)
	assert.Contains(t, text(harness.Node(t, today.Status("uploading"), "hold").Outputs), `19999\n20000`)
}
