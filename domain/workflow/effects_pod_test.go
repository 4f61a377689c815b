package workflow_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/wakeline/wakeline/domain/workflow"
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
