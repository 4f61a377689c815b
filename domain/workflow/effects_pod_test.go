package workflow_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wakeline/wakeline/domain/pod"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/domain/workflow"
	"github.com/wakeline/wakeline/shim/protocol"
)

func TestAPodWhoseTimeIsUpHoldsUpNoOtherCreate(t *testing.T) {
	d := newDriver(t, `
entrypoint: main
templates:
- {name: main, steps: [[{name: hasty, template: hasty}, {name: patient, template: patient}]]}
- {name: hasty, timeout: 2s, container: {image: i, command: [c]}}
- {name: patient, container: {image: i, command: [c]}}`)
	d.record(d.state.Decide(d.now, d.submit))
	create := func(node string) workflow.Effect {
		return workflow.Effect{Kind: workflow.EffectCreatePod, Target: d.state.Node(node).Pod.Name}
	}
	hasty, patient := create("w[0].hasty"), create("w[0].patient")

	// The cluster answers nothing, so the first step cannot be ended.
	d.now = d.now.Add(time.Minute)
	d.record(d.state.Decide(d.now))
	assert.Contains(t, d.state.Untried(d.now, 1), patient)
	assert.NotContains(t, d.state.Owed(d.now, 64), hasty)
}

func TestAPodPastTheWorkflowsDeadlineHoldsUpNoExitHandler(t *testing.T) {
	d := newDriver(t, `
entrypoint: main
activeDeadlineSeconds: 10
templates:
- {name: main, steps: [[{name: refused, template: work}, {name: quick, template: pause, onExit: work}]]}
- {name: pause, suspend: {duration: "1"}}
- {name: work, container: {image: i, command: [c]}}`)
	d.record(d.state.Decide(d.now, d.submit))
	d.now = d.now.Add(time.Second)
	d.record(d.state.Decide(d.now))

	handler := workflow.Effect{Kind: workflow.EffectCreatePod, Target: d.state.Node("w[0].quick.onExit").Pod.Name}
	assert.Contains(t, d.state.Untried(d.now.Add(time.Minute), 1), handler)
}

func TestAStepThatHasReportedIsStoppedAndKeptThoughItsPodSeemsPending(t *testing.T) {
	for progress, isDeleted := range map[string]bool{"": true, "1/2": false} {
		d := newDriver(t, `
entrypoint: main
templates: [{name: main, metadata: {annotations: {workflows.argoproj.io/progress: 0/2}}, container: {image: i, command: [c]}}]`)
		d.decide(d.submit)
		name := d.state.Node("w").Pod.Name
		d.decide(workflow.Upload{Pod: name, Report: protocol.Report{Interim: true, Progress: progress}})
		d.record(d.state.Decide(d.now, workflow.Shutdown{Strategy: spec.ShutdownStop}))

		action, err := d.state.Prepare(workflow.Effect{Kind: workflow.EffectStopPod, Target: name}, pod.Settings{}, d.now)
		require.NoError(t, err)
		assert.Equal(t, isDeleted, action.(workflow.StopPod).DeleteUnstarted, "after the report %q", progress)
	}
}
