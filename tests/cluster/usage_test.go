//go:build cluster

package cluster

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/tests/harness"
)

func TestAShortStepHasItsUsageAndItsImagesDigest(t *testing.T) {
	f := setUp(t)
	f.Apply(`{kind: Workflow, metadata: {name: job}, spec: {entrypoint: main, podGC: {strategy: OnPodCompletion, deleteDelayDuration: 0s},
		templates: [{name: main, container: {image: "busybox:1", command: ["true"], resources: {limits: {cpu: 250m, memory: 128Mi}}}}]}}`)
	f.Until(events.KindWorkflow, "job", harness.Has[events.LogSaved](1))
	status, _ := f.Finish("job")
	assert.Regexp(t, `sha256:[0-9a-f]{64}$`, harness.Node(t, status, "job").ImageIDs["main"])

	report, err := f.Usage(t.Context(), nil)
	require.NoError(t, err)
	used := report.Total
	assert.Empty(t, report.Warnings)
	assert.EqualValues(t, 1, used.Steps)
	require.Positive(t, used.StepHours)
	assert.InEpsilon(t, used.StepHours/4, used.CPUHours, 0.01)
	assert.InEpsilon(t, used.StepHours/8, used.MemoryGiBHours, 0.01)
}
