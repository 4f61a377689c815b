package workflow_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wakeline/wakeline/domain/explain"
	"github.com/wakeline/wakeline/domain/workflow"
	"github.com/wakeline/wakeline/events"
)

const undeliveredMessage = "the step's outputs cannot be delivered to --callback-url: no route"

func runningStep(t *testing.T) *driver {
	d := newDriver(t, "{entrypoint: a, templates: [{name: a, container: {image: app, command: [work]}}]}")
	d.execute([]string{"submit"})
	d.execute([]string{"run", "w"})
	return d
}

// complainFor has the shim's complaint heard now, and every 10 s for that long.
func (d *driver) complainFor(length time.Duration) {
	for until := d.now.Add(length); ; d.execute([]string{"wait", "10s"}) {
		d.decide(workflow.DeliveryFailing{Pod: "w", Cause: "no route"})
		if !d.now.Before(until) {
			return
		}
	}
}

func (d *driver) recorded(name string) (count int) {
	for _, record := range d.history {
		if events.Name(record.Event) == name {
			count++
		}
	}
	return count
}

func TestAStepThatCannotDeliverEndsInErrorAfterFiveMinutes(t *testing.T) {
	d := runningStep(t)
	d.complainFor(290 * time.Second)
	assert.Equal(t, []int{1, 0}, []int{d.recorded("OutputsUndelivered"), d.recorded("PodStopRequested")})
	waits := d.state.Explain(d.now, time.Time{})
	require.Len(t, waits, 1)
	assert.Equal(t, "pod w to deliver its outputs, but it cannot reach --callback-url: no route", waits[0].For)
	assert.Equal(t, explain.TroubleUndelivered, d.state.Trouble().Kind)

	d.complainFor(10 * time.Second)
	d.execute([]string{"exit", "w", "0"})
	assert.Equal(t, []any{events.Error, undeliveredMessage}, []any{d.state.Phase, d.state.Message})
	assert.Nil(t, d.state.Trouble())
}

func TestOnlyAWakelineThatHasBeenWellGivesUpOnAStep(t *testing.T) {
	for name, gap := range map[string][]string{"a restart or a failed commit": {"restart"}, "a silence": {"wait", "1m"}} {
		d := runningStep(t)
		d.complainFor(4 * time.Minute)
		d.execute(gap)
		d.complainFor(290 * time.Second)
		assert.Zero(t, d.recorded("PodStopRequested"), name)
		d.complainFor(10 * time.Second)
		assert.Equal(t, 1, d.recorded("PodStopRequested"), name)
	}
}

func TestADeliveryEndsTheTrouble(t *testing.T) {
	d := runningStep(t)
	d.complainFor(time.Minute)
	assert.Equal(t, undeliveredMessage, d.state.Node("w").Message)
	d.decide(workflow.Upload{Pod: "w"})
	d.complainFor(10 * time.Minute)
	assert.Nil(t, d.state.Trouble())
	assert.Empty(t, d.state.Node("w").Message)

	d.execute([]string{"exit", "w", "0"})
	assert.Equal(t, events.Succeeded, d.state.Phase)
}
