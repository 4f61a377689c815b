package local

import (
	"os/exec"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/tests/harness"
)

func TestArgosSettingsForPodsAndFinishedWorkflowsAreHonoured(t *testing.T) {
	m := startDev(t, "--argo-config", fileOf(t, controllerConfig(`{
		mainContainer: "env: [{name: FROM, value: 'operator-{{workflow.name}}'}, {name: BOTH, value: operator}]",
		images: "listed: {entrypoint: [sh, -c]}", podGCDeleteDelayDuration: 2ms,
		resourceRateLimit: "{limit: 100, burst: 1}", retentionPolicy: "{completed: 1, failed: 1}"}`)))
	m.Apply(`{kind: Workflow, metadata: {name: older}, spec: {entrypoint: main, podGC: {strategy: OnPodCompletion}, templates: [
		{name: main, container: {image: listed, args: ["echo $FROM $BOTH"], env: [{name: BOTH, value: own}]}}]}}`)
	history := m.Until(workflows, "older", harness.Has[events.PodDeleted](1))
	assert.Equal(t, "operator-older own", m.logLines("older", ""))
	scheduledAt := harness.TimesOf[events.PodCleanupScheduled](history)[0]
	assert.Equal(t, 2*time.Millisecond, harness.Of[events.PodCleanupScheduled](history)[0].DueAt.Sub(scheduledAt))
	assert.Empty(t, harness.Of[events.NodeWarned](history))

	m.Apply(onePod("failed", "", "false"))
	m.Apply(onePod("newer", "", "true"))
	m.Until(workflows, "older", harness.Has[events.WorkflowDeleted](1))
	for _, name := range []string{"failed", "newer"} {
		_, history = m.Finish(name)
		assert.Empty(t, harness.Of[events.WorkflowDeleted](history), name)
		assert.Empty(t, harness.Of[events.PodCleanupScheduled](history), "a delay alone collects no pod")
	}
}

func TestTheRulesForArgosMetricNamesPassPromtool(t *testing.T) {
	t.Parallel()
	said, err := exec.Command(onPathOrSkip(t, "promtool"), "test", "rules", "testdata/argo_names_test.yaml").CombinedOutput()
	require.NoError(t, err, "%s", said)
}
