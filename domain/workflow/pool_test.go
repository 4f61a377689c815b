package workflow_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wakeline/wakeline/domain/pod"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/domain/workflow"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/shim/protocol"
)

const twoSharedSteps = `
entrypoint: main
podGC: {strategy: OnPodCompletion}
templates:
- name: main
  steps: [[{name: a, template: work}, {name: b, template: work}]]
- name: work
  metadata: {annotations: {wakeline.io/reuse: workflow, wakeline.io/reuse-max: "2"}}
  container: {image: work, command: [work]}
`

var withCallback = pod.Settings{Shim: pod.Shim{Image: "shim", CallbackURL: "http://wakeline"}}

// pooled does a pool's duties to a workflow, whose steps a and b have just been queued.
type pooled struct {
	*driver
	first, second workflow.Worker
}

func newPooled(t *testing.T) *pooled {
	p := &pooled{driver: newDriver(t, twoSharedSteps)}
	p.take(p.submit)
	shape := p.state.Demands()[0].Pool
	p.first = workflow.Worker{Pool: shape, Pod: pod.Observation{Name: "first", UID: "uid-1", Host: "host"}, Grace: time.Minute}
	p.second = workflow.Worker{Pool: shape, Pod: pod.Observation{Name: "second", UID: "uid-2", Host: "host"}}
	t.Cleanup(p.requireReplays)
	return p
}

func (p *pooled) take(inputs ...workflow.Input) {
	records := p.state.Decide(p.now, inputs...)
	p.record(records)
	p.record(p.state.Decide(p.now, p.state.WorkerRequests(records, withCallback, p.now)...))
}

// call gives the worker room for one step if it wants one.
func (p *pooled) call(worker workflow.Worker, wants bool, reports ...protocol.StepReport) (run, stop []protocol.Attempt) {
	heard := workflow.WorkerCalled{Worker: worker, Steps: reports}
	p.take(heard)
	var matched []protocol.Assignment
	if wants {
		var inputs []workflow.Input
		inputs, matched = p.state.Match(workflow.Offer{Worker: worker, Room: 1}, withCallback, p.now)
		p.take(inputs...)
	}
	assignments, stop := p.state.Orders(heard, matched, withCallback, p.now)
	for _, assignment := range assignments {
		run = append(run, assignment.Attempt)
	}
	return run, stop
}

func (p *pooled) give(worker workflow.Worker) protocol.Attempt {
	run, _ := p.call(worker, true)
	require.Len(p, run, 1)
	return run[0]
}

func (p *pooled) node(step string) *workflow.Node { return p.state.Node("w[0]." + step) }

func (p *pooled) ended(attempt protocol.Attempt, end protocol.StepEnd) protocol.StepReport {
	end.FinishedAt = p.now
	return protocol.StepReport{Attempt: attempt, StartedAt: p.now, End: &end}
}

func TestAWorkerRunsStepAfterStepAndIsOwedNoPodsCleanUp(t *testing.T) {
	p := newPooled(t)
	assert.Empty(t, p.state.Owed(p.now, 64), "no pod is created for a queued step")
	a := p.give(p.first)
	again, _ := p.call(p.first, true)
	assert.Equal(t, []protocol.Attempt{a}, again, "an answer that was lost is given again, and no second step")

	run, _ := p.call(p.first, true, p.ended(a, protocol.StepEnd{}))
	require.Len(t, run, 1)
	assert.Equal(t, p.node("b").Pod.Name, run[0].Pod)
	p.call(p.first, true, p.ended(a, protocol.StepEnd{ExitCode: 1}), p.ended(run[0], protocol.StepEnd{}))
	assert.Equal(t, events.Succeeded, p.state.Phase, "the first result of an attempt counts")
	assert.Empty(t, p.state.Demands())
	assert.Empty(t, p.state.Owed(p.now.Add(time.Hour), 64))
}

func TestAWorkerSpeaksOnlyForItsOwnSteps(t *testing.T) {
	p := newPooled(t)
	a := p.give(p.first)
	p.call(p.second, false, p.ended(a, protocol.StepEnd{}))
	assert.False(t, p.node("a").Finished())
	_, stop := p.call(p.second, false, protocol.StepReport{Attempt: a, StartedAt: p.now})
	assert.Equal(t, []protocol.Attempt{a}, stop)

	stranger := p.second
	stranger.Pool.ID = "another"
	run, _ := p.call(stranger, true)
	assert.Empty(t, run)
}

func TestALostWorkerTakesOnlyItsOwnStep(t *testing.T) {
	p := newPooled(t)
	p.give(p.first)
	p.give(p.second)
	p.take(workflow.WorkerLost{Pool: p.first.Pool.ID, UID: p.first.Pod.UID, Reason: pod.MessageDeleted})
	assert.Equal(t, events.CausePodLost, p.node("a").Cause)
	assert.Equal(t, pod.MessageDeleted, p.node("a").Message)
	assert.False(t, p.node("b").Finished())
}

func TestAStopEndsAQueuedStepAtOnceAndWaitsForOneThatRuns(t *testing.T) {
	p := newPooled(t)
	a := p.give(p.first)
	running := protocol.StepReport{Attempt: a, StartedAt: p.now}
	p.take(workflow.Shutdown{Strategy: spec.ShutdownTerminate})
	assert.Equal(t, events.Failed, p.node("b").Phase)
	assert.Equal(t, 1, p.state.Demands()[0].With("uid-1").Stopping)
	_, stop := p.call(p.first, true, running)
	assert.Equal(t, []protocol.Attempt{a}, stop)

	running.Stopping = true
	_, stop = p.call(p.first, true, running)
	assert.Empty(t, stop)
	assert.False(t, p.state.Finished())
	p.call(p.first, true, p.ended(a, protocol.StepEnd{}))
	assert.Equal(t, events.Failed, p.node("a").Phase, "whatever it exits with")
	assert.True(t, p.state.Finished())
}

func TestAStepThatIsHandedBackQueuesAgainOrGetsAPod(t *testing.T) {
	p := newPooled(t)
	a, b := p.give(p.first), p.give(p.second)
	p.call(p.first, false, protocol.StepReport{Attempt: a, End: &protocol.StepEnd{Reason: protocol.EndReturned}})
	p.call(p.second, false, protocol.StepReport{Attempt: b, End: &protocol.StepEnd{Reason: protocol.EndUnfit, Message: "why"}})
	assert.Equal(t, 1, p.state.Demands()[0].Queued)
	create := workflow.Effect{Kind: workflow.EffectCreatePod, Target: b.Pod}
	require.Equal(t, []workflow.Effect{create}, p.state.Owed(p.now, 64))
	action, err := p.state.Prepare(create, withCallback, p.now)
	require.NoError(t, err)
	require.IsType(t, workflow.CreatePod{}, action)
	assert.Contains(t, pod.Observe(action.(workflow.CreatePod).Pod).Warnings[0], "why")
}

func TestAStepWhoseAssignmentWasLostIsTakenFromItsWorker(t *testing.T) {
	lost := newPooled(t)
	a := lost.give(lost.first)

	p := newPooled(t)
	inputs, _ := p.state.Match(workflow.Offer{
		Worker: p.second, Room: 1, RanElsewhere: func(attempt protocol.Attempt) bool { return attempt == a },
	}, withCallback, p.now)
	p.take(inputs...)
	assert.Equal(t, "second", p.node("b").Pod.Worker)
	p.call(p.first, false, p.ended(a, protocol.StepEnd{}))
	assert.Equal(t, events.Succeeded, p.node("a").Phase)
}

func TestQueuedStepsSayWhyTheirPoolHasNoWorkerForAsLongAsThatHolds(t *testing.T) {
	p := newPooled(t)
	p.take(workflow.PoolDelayed{Pool: p.first.Pool.ID, Reason: "ImagePullBackOff"})
	require.NotNil(t, p.state.Trouble())
	for _, wait := range p.state.Explain(p.now, time.Time{}) {
		assert.Equal(t, "a worker of its pool: ImagePullBackOff", wait.For)
	}
	p.take(workflow.PoolDelayed{Pool: p.first.Pool.ID})
	assert.Nil(t, p.state.Trouble())
	assert.Equal(t, "a worker of its pool, which has at most 2", p.state.Explain(p.now, time.Time{})[0].For)
}

func TestAQueuedStepFollowsSettingsThatHaveChanged(t *testing.T) {
	p := newPooled(t)
	upgraded := withCallback
	upgraded.Shim.Image = "a later shim"
	worker, moves, err := p.state.WorkerFor(p.first.Pool.ID, 0, upgraded, p.now)
	require.NoError(t, err)
	assert.Nil(t, worker)
	records := p.state.Decide(p.now, moves...)
	p.record(records)
	p.record(p.state.Decide(p.now, p.state.WorkerRequests(records, upgraded, p.now)...))
	require.Len(t, p.state.Demands(), 1)
	assert.NotEqual(t, p.first.Pool.ID, p.state.Demands()[0].Pool.ID)
	assert.Equal(t, 2, p.state.Demands()[0].Queued)
}
