package binding

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wakeline/wakeline/domain/history"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
)

func endedRun() *history.Workflow {
	run := history.New(events.Stream{UID: "uid", Namespace: "ns", Name: "extract"})
	run.Apply(events.Record{Version: 1, Event: events.WorkflowSubmitted{
		Manifest: json.RawMessage(`{"metadata": {"annotations": {"owner": "ann"}}, "spec": {}}`),
		Outline:  &events.Outline{Labels: map[string]string{"team": "data"}},
	}})
	run.Phase, run.Message, run.Cause = events.Failed, "it broke", events.CauseInvalid
	run.FailedStep = &events.FailedStep{Node: "extract.read"}
	run.StartedAt = time.Date(2030, time.January, 1, 0, 0, 0, 0, time.UTC)
	run.FinishedAt = run.StartedAt.Add(time.Minute)
	run.Parameters = []events.Parameter{{Name: "day", Value: "monday"}}
	run.Outputs = []events.Parameter{{Name: "rows", Value: "{{=1+1}}"}}
	return run
}

func TestThePayloadOfARunsEnd(t *testing.T) {
	event, err := EndOf(endedRun())
	require.NoError(t, err)
	assert.ElementsMatch(t, spec.RunEndFields, slices.Collect(maps.Keys(event.payload.(map[string]any))))
	for source, want := range map[string]string{
		"namespace + '/' + payload.name":   "ns/extract",
		"discriminator":                    "run-ended",
		"payload.phase + payload.cause":    "FailedInvalid",
		"payload.failedStep":               "extract.read",
		"payload.labels.team":              "data",
		"payload.labels.absent":            "null",
		"payload.annotations.owner":        "ann",
		"payload.parameters.day":           "monday",
		"payload.outputs.parameters.rows":  "{{=1+1}}",
		"payload.outputs.artifacts.absent": "null",
		"payload.finishedAt":               "2030-01-01T00:01:00Z",
		"payload.retries":                  "0",
	} {
		manifest, _ := read(t, submitting(fmt.Sprintf("event: %q", source)))
		workflow, err := Workflow(manifest, event, time.Time{}, "")
		require.NoError(t, err, source)
		assert.Equal(t, want, *workflow.Spec.Arguments.Parameters[0].Value, source)
	}
}

func TestAChainPassesThroughABindingOnce(t *testing.T) {
	run := endedRun()
	for _, name := range []string{"a", "b", "c"} {
		after, err := After(name, run)
		require.NoError(t, err)
		run.After = after
	}
	assert.Equal(t, &events.After{
		Runs: []events.Predecessor{{Run: events.Run{Name: "extract", UID: "uid"}}}, Bindings: []string{"a", "b", "c"},
	}, run.After)
	_, err := After("b", run)
	assert.Equal(t, &CycleError{"it would be a cycle of bindings: b -> c -> b"}, err)

	run.After.Bindings = slices.Repeat([]string{"other"}, longestChain)
	_, err = After("d", run)
	assert.Equal(t, &CycleError{"a chain can pass through at most 100 bindings"}, err)
}

func TestEachEndOfARunHasAnotherSuccessor(t *testing.T) {
	run := endedRun()
	first := NextUID("binding", run)
	assert.Equal(t, first, NextUID("binding", endedRun()))
	assert.NotEqual(t, first, NextUID("another", run))
	run.EarlierRuns = slices.Grow(run.EarlierRuns, 1)[:1]
	assert.NotEqual(t, first, NextUID("binding", run))
}
