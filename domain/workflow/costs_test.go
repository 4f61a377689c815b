package workflow_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wakeline/wakeline/domain/explain"
	"github.com/wakeline/wakeline/domain/expression"
	"github.com/wakeline/wakeline/domain/moment"
	"github.com/wakeline/wakeline/domain/pod"
	"github.com/wakeline/wakeline/domain/workflow"
	"github.com/wakeline/wakeline/events"
)

// costly is false, and is charged about that many millions of units of work. A pattern pays for the worst that it might
// take, so this one takes no time.
func costly(millions int) string {
	return fmt.Sprintf("repeat('y', %d) matches '^x{1000}'", millions*1000/9)
}

// inTurns gives the most events of a type that one decision has, over all that it takes to work off the inputs.
func inTurns[E events.Event](d *driver, inputs ...workflow.Input) (most, turns int) {
	for again := true; again; again = d.state.NextWake(d.now).Equal(d.now) {
		d.now = d.now.Add(time.Millisecond)
		records, count := d.state.Decide(d.now, inputs...), 0
		for _, record := range records {
			if _, is := record.Event.(E); is {
				count++
			}
		}
		d.record(records)
		inputs, most, turns = nil, max(most, count), turns+1
	}
	return most, turns
}

func TestACostlyLoopIsCutAndGoesOn(t *testing.T) {
	d := newDriver(t, `{entrypoint: main, templates: [{name: pass, suspend: {duration: 0}}, {name: main, steps: [[
		{name: a, template: pass, withSequence: {count: 20}, when: "{{=`+costly(40)+`}}"}]]}]}`)
	most, _ := inTurns[events.NodeSkipped](d, d.submit)
	assert.Equal(t, 2, most)
	assert.Equal(t, events.Succeeded, d.state.Phase)
	d.requireReplays()
}

func TestCostlyMovesThatComeToNothingAreCutToo(t *testing.T) {
	d := newDriver(t, `{entrypoint: main, templates: [{name: wait, suspend: {}}, {name: main, steps: [[
		{name: a, template: wait, withSequence: {count: 20}, hooks: {never: {template: wait, expression: "`+costly(40)+`"}}}]]}]}`)
	d.decide(d.submit)
	d.state = workflow.New(d.state.Stream)
	for _, record := range d.history {
		d.state.Apply(record)
	}
	_, turns := inTurns[events.NodeStarted](d)
	assert.InDelta(t, 10, turns, 1)
	d.requireReplays()
}

func TestTheEndsOfCostlyStepsAreTakenInTurnAndBeforeTheDeadline(t *testing.T) {
	d := newDriver(t, `{entrypoint: main, activeDeadlineSeconds: 60, templates: [
		{name: main, steps: [[{name: a, template: work, withSequence: {count: 20}}]]},
		{name: work, container: {image: a, command: [a]},
			metrics: {prometheus: [{name: m, help: m, when: "{{=`+costly(40)+`}}", counter: {value: "1"}}]}}]}`)
	d.decide(d.submit)
	d.now = d.now.Add(time.Hour)
	check, err := d.state.Prepare(workflow.Effect{Kind: workflow.EffectCheckPods}, pod.Settings{}, d.now)
	require.NoError(t, err)
	for name, seen := range d.pods {
		seen.Started, seen.End = true, exit("0", nil)
		d.pods[name] = seen
	}
	most, turns := inTurns[events.NodeSucceeded](d, d.perform(check))
	assert.Equal(t, []int{2, 11}, []int{most, turns})
	for _, n := range d.state.Nodes {
		assert.True(t, n.Pod == nil || n.Phase == events.Succeeded, "%s: %s", n.Name, n.Message)
	}
	d.requireReplays()
}

func TestATemplateIsBoundedAsAWhole(t *testing.T) {
	many := func(format string) string {
		var parts []string
		for i := range 5 {
			parts = append(parts, fmt.Sprintf(format, i, costly(1000)))
		}
		return strings.Join(parts, ", ")
	}
	for name, template := range map[string]string{
		"a pod's fields": `container: {image: a, command: [a], args: [` + many(`"%d {{=%s}}"`) + `]}`,
		"outputs": `steps: [[{name: a, template: pass}]], outputs: {parameters: [` +
			many(`{name: p%d, valueFrom: {expression: "%s"}}`) + `]}`,
		"hooks": `steps: [[{name: a, template: pass, hooks: {` + many(`h%d: {template: pass, expression: "%s"}`) + `}}]]`,
	} {
		d := newDriver(t, `{entrypoint: main, templates: [{name: pass, suspend: {duration: 0}}, {name: main, `+template+`}]}`)
		d.decide(d.submit)
		assert.True(t, d.state.Phase.Unsuccessful(), name)
		assert.Contains(t, d.said.String(), expression.ErrTooCostly.Error(), name)
		d.requireReplays()
	}
}

// refuseUntil refuses every pod, and gives the waits between the attempts.
func (d *driver) refuseUntil(end time.Time) (pauses []time.Duration) {
	for since := d.now; d.now.Before(end) && !d.state.Finished(); {
		var inputs []workflow.Input
		for _, effect := range d.state.Owed(d.now, 64) {
			if effect.Kind == workflow.EffectCreatePod {
				inputs = append(inputs, workflow.EffectFailed{Effect: effect, Error: "violates PodSecurity", Permanent: true})
				pauses, since = append(pauses, d.now.Sub(since)), d.now
			}
		}
		if len(inputs) == 0 {
			d.now = moment.Earliest(d.state.NextWake(d.now), end)
		}
		d.record(d.state.Decide(d.now, inputs...))
		require.Less(d, len(pauses), 1000)
	}
	return pauses
}

func TestRetriesThatGetNowherePauseAndShowTrouble(t *testing.T) {
	const step = `{name: step, container: {image: a, command: [a]}`
	for name, templates := range map[string]string{
		"of a pod":  strings.Replace(step, "step", "main", 1) + `, retryStrategy: {retryPolicy: Always}}`,
		"around it": step + `}, {name: main, retryStrategy: {retryPolicy: Always}, steps: [[{name: a, template: step}]]}`,
	} {
		d := newDriver(t, `{entrypoint: main, templates: [`+templates+`]}`)
		d.record(d.state.Decide(d.now, d.submit))
		pauses := d.refuseUntil(epoch.Add(200 * time.Second))
		assert.Equal(t, "[0s 0s 0s 0s 0s 1s 2s 4s 8s 16s 32s 1m0s 1m0s]", fmt.Sprint(pauses), name)
		trouble := d.state.Trouble()
		require.NotNil(t, trouble, name)
		assert.Equal(t, explain.TroubleFutile, trouble.Kind)
		assert.Equal(t, "13 attempts in a row have got nowhere, and the last ended with: violates PodSecurity", trouble.Reason)
		wait := d.state.Explain(d.now, time.Time{})[0]
		assert.True(t, wait.Trouble && strings.Contains(wait.For, trouble.Reason), wait.For)

		d.execute([]string{"wait", "1m"})
		attempt := d.state.Nodes[len(d.state.Nodes)-1].Name
		d.execute([]string{"run", attempt})
		assert.Nil(t, d.state.Trouble(), name)
		d.execute([]string{"exit", attempt, "1"})
		assert.Len(t, d.state.Nodes[0].Children, 15, "an attempt that ran is followed at once")
		d.requireReplays()
	}
}

func TestNestedRetriesDoNotMultiplyWithoutAPause(t *testing.T) {
	d := newDriver(t, `{entrypoint: main, retryStrategy: {limit: 1, retryPolicy: Always}, templates: [
		{name: step, container: {image: a, command: [a]}},
		{name: main, inputs: {parameters: [{name: n, value: "20"}]}, steps: [[
			{name: last, template: step, when: "{{inputs.parameters.n}} == 0"},
			{name: on, template: main, when: "{{inputs.parameters.n}} > 0",
				arguments: {parameters: [{name: n, value: "{{=asInt(inputs.parameters.n) - 1}}"}]}}]]}]}`)
	d.record(d.state.Decide(d.now, d.submit))
	assert.Less(t, len(d.refuseUntil(epoch.Add(3*time.Second))), 100)
}

func TestARecursionThatBranchesAndHasNoEndIsEnded(t *testing.T) {
	d := newDriver(t, `{entrypoint: m, templates: [{name: m, steps: [[{name: a, template: m}, {name: b, template: m}]]}]}`)
	d.quiet = true
	d.decide(d.submit)
	assert.Equal(t, events.Error, d.state.Phase)
	assert.Contains(t, d.state.Message, "a recursion has no end")
	assert.Less(t, len(d.state.Nodes), workflow.MaxNodes/10)
}
