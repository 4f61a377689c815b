//go:build cluster

package cluster

import (
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wakeline/wakeline/adapters/postgres/postgrestest"
	"github.com/wakeline/wakeline/api/wire"
	"github.com/wakeline/wakeline/client"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/tests/harness"
)

const awaitsApproval = `{kind: Workflow, metadata: {name: ahead}, spec: {entrypoint: main, templates: [
  {name: main, steps: [[{name: approve, template: approve}], [{name: ship, template: ship}]]},
  {name: approve, suspend: {}}, {name: ship, container: {image: 'busybox:1', command: ['true']}}]}}`

func TestARestoreToAnEarlierPointWithWorkflowsInFlight(t *testing.T) {
	f := setUp(t)
	url, dump := database+f.Namespace, filepath.Join(t.TempDir(), "dump")
	program := func(name string, arguments ...string) string {
		said, err := exec.Command(name, arguments...).CombinedOutput()
		require.NoError(t, err, "%s", said)
		return string(said)
	}
	approve := func() {
		harness.Eventually(t, "it is approved", func() bool {
			_, err := f.Act(t.Context(), workflows, "ahead", "resume")
			require.NoError(t, err)
			return len(f.Status("ahead").Nodes) > 3
		})
	}
	f.Apply(onePod("running", "", shell("until [ -e /go ]; do sleep 0.2; done")))
	f.Apply(onePod("lost", "", shell("sleep 600")))
	f.Apply(awaitsApproval)
	f.Until(workflows, "running", harness.Has[events.PodRunning](1))
	f.Until(workflows, "lost", harness.Has[events.PodRunning](1))
	program("pg_dump", "--format=custom", "--file", dump, url)

	// The backup knows none of this.
	f.kubectl("", "exec", f.pods("running")[0].Name, "--", "touch", "/go")
	f.Finish("running")
	require.NoError(t, f.Delete(t.Context(), workflows, "lost"))
	harness.Eventually(t, "its pod has gone", func() bool { return len(f.pods("lost")) == 0 })
	approve()
	f.Finish("ahead")
	shipped := f.pods("ahead")[0].UID
	f.Apply(onePod("unknown", "", shell("sleep 600")))
	f.Until(workflows, "unknown", harness.Has[events.PodRunning](1))

	f.Stop()
	postgrestest.Exec(t, database+"postgres", "DROP DATABASE "+f.Namespace+" WITH (FORCE)")
	postgrestest.Exec(t, database+"postgres", "CREATE DATABASE "+f.Namespace)
	program("pg_restore", "--single-transaction", "--dbname", url, dump)
	assert.Contains(t, program(harness.Program, "verify", "--database-url", url), "with 0 faults")
	f.Restart()

	status, history := f.Finish("running")
	assert.Equal(t, events.Succeeded, status.Phase, "the result is read from the pod again")
	assert.Len(t, harness.Of[events.PodCreated](history), 1)

	_, history = f.Finish("lost")
	assert.Len(t, harness.Of[events.PodLost](history), 1)
	assert.Empty(t, f.pods("lost"), "a pod that the history knows is never made again")

	approve()
	status, _ = f.Finish("ahead")
	assert.Equal(t, events.Succeeded, status.Phase)
	require.Len(t, f.pods("ahead"), 1)
	assert.Equal(t, shipped, f.pods("ahead")[0].UID, "a pod that the history did not know yet is adopted, and not run twice")

	_, err := f.Get(t.Context(), workflows, "unknown")
	assert.True(t, client.HasCode(err, wire.CodeNotFound), err)
	require.Len(t, f.pods("unknown"), 1)
	assert.Nil(t, f.pods("unknown")[0].DeletionTimestamp, "the pod of an unknown workflow is left alone")
	assert.Contains(t, program(harness.Program, "verify", "--database-url", url), "with 0 faults")
}
