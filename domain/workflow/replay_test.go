package workflow_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wakeline/wakeline/domain/pod"
	"github.com/wakeline/wakeline/domain/workflow"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
	"github.com/wakeline/wakeline/shim/protocol"
)

// replayed checks the history as it is read back from its stored form.
func (d *driver) replayed() (*workflow.Replay, *workflow.Difference) {
	replay := workflow.NewReplay(d.state.Stream)
	for _, record := range d.history {
		replay.Add(projections.WholeEntryOf(record).Record())
	}
	return replay, replay.Finish()
}

func (d *driver) requireReplays() {
	replay, difference := d.replayed()
	require.Nil(d, difference, "%+v", difference)
	require.Zero(d, replay.Folded())
}

const oneStep = `{entrypoint: main, templates: [{name: main, container: {image: a, command: [a]},
	retryStrategy: {limit: 1, retryPolicy: OnTransientError},
	outputs: {parameters: [{name: kept, valueFrom: {path: /kept}}]}}]}`

func endWith(report protocol.Report) pod.End {
	return pod.End{Phase: events.Succeeded, Exited: true, TerminationMessage: report.Framed()}
}

func TestReplayCatchesAChangedRule(t *testing.T) {
	for name, example := range map[string]struct {
		run               func(*driver)
		change            func(*testing.T)
		recorded, decided events.Event
	}{
		"of a node's turn": {
			run: func(d *driver) {
				d.decide(d.submit)
				d.observe("w(0)", pod.End{Phase: events.Error, Message: "connection reset"})
			},
			change: workflow.TreatNoErrorAsTransient, recorded: events.RetryScheduled{}, decided: events.RetriesExhausted{},
		},
		"of an observation": {
			run: func(d *driver) {
				d.decide(d.submit)
				d.observe("w(0)", endWith(protocol.Report{Progress: "1/2", Parameters: map[string]string{"kept": "a"}}))
			},
			change: workflow.IgnoreProgress, recorded: events.ProgressReported{}, decided: events.NodeSucceeded{},
		},
		"of an effect": {
			run: func(d *driver) {
				d.record(d.state.Decide(d.now, d.submit))
				d.decide(workflow.EffectFailed{Effect: d.state.Owed(d.now, 1)[0], Error: "forbidden", Permanent: true})
			},
			change: workflow.RetryRefusedPods, recorded: events.NodeErrored{}, decided: events.EffectFailed{},
		},
	} {
		t.Run(name, func(t *testing.T) {
			d := newDriver(t, oneStep)
			example.run(d)
			d.requireReplays()

			example.change(t)
			_, found := d.replayed()
			require.NotNil(t, found)
			assert.IsType(t, example.recorded, found.Recorded.Event)
			assert.IsType(t, example.decided, found.Decided.Event)
		})
	}
}

func TestReplayCatchesAMoveThatTodayWouldBeMadeSooner(t *testing.T) {
	d := newDriver(t, oneStep)
	d.decide(d.submit)
	d.observe("w(0)", endWith(protocol.Report{Parameters: map[string]string{"kept": "a"}}))
	d.history[len(d.history)-1].Time = d.now.Add(time.Second)

	_, found := d.replayed()
	require.NotNil(t, found)
	assert.Nil(t, found.Recorded)
	assert.IsType(t, events.WorkflowSucceeded{}, found.Decided.Event)
}

func TestAnInputHoldsNothingThatAStepReported(t *testing.T) {
	report := protocol.Report{
		Result: new("uncaptured"), Parameters: map[string]string{"kept": "declared", "x": "undeclared"},
	}
	for _, uploads := range []bool{false, true} {
		d := newDriver(t, oneStep)
		d.decide(d.submit)
		last := report
		if uploads {
			d.decide(workflow.Upload{Pod: d.state.Node("w(0)").Pod.Name, Report: report})
			last = protocol.Report{Uploaded: true}
		}
		d.observe("w(0)", endWith(last))
		require.Equal(t, "declared", d.state.Node("w").Outputs.Parameters[0].Value)
		d.requireReplays()
		for _, record := range d.history {
			assert.NotRegexp(t, "declared|uncaptured", string(record.Input))
		}
	}
}

func TestWhatAnEarlierReleaseBeganIsFoldedAndTheRestDecidedAgain(t *testing.T) {
	d := newDriver(t, oneStep)
	d.decide(d.submit)
	begun := len(d.history)
	for i := range d.history {
		d.history[i].Input = nil
	}
	d.execute(strings.Fields("restart 1s"))
	d.observe("w(0)", pod.End{Phase: events.Error, Message: "connection reset"})

	replay, found := d.replayed()
	assert.Nil(t, found)
	assert.Equal(t, begun, replay.Folded())

	workflow.TreatNoErrorAsTransient(t)
	_, found = d.replayed()
	require.NotNil(t, found)
	isRetry := func(record events.Record) bool { return events.Name(record.Event) == "RetryScheduled" }
	assert.Equal(t, slices.IndexFunc(d.history, isRetry)+1, found.Version)
}
