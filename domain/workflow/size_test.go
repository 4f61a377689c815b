package workflow_test

import (
	"encoding/json"
	"fmt"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wakeline/wakeline/domain/expression"
	"github.com/wakeline/wakeline/domain/workflow"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

const (
	taker        = "{name: take, inputs: {parameters: [{name: in, default: x}]}, suspend: {duration: '0'}}"
	limitMessage = "the workflow's nodes and values have reached the limit of 4 MiB"
)

// withBig is a spec whose parameter "big" has that many bytes.
func withBig(bytes int, templates ...string) string {
	return fmt.Sprintf("{entrypoint: m, arguments: {parameters: [{name: big, value: %s}]}, templates: [%s, %s]}",
		strings.Repeat("x", bytes), taker, strings.Join(templates, ", "))
}

func repeated(count int, format string) string {
	members := make([]string, count)
	for i := range members {
		members[i] = fmt.Sprintf(format, i)
	}
	return strings.Join(members, ", ")
}

func TestAWorkflowThatDoesNotFitEndsWithTheReasonAtItsLimit(t *testing.T) {
	const (
		limit, big = 4 << 20, 64 << 10
		passBig    = `arguments: {parameters: [{name: in, value: "{{item}} {{workflow.parameters.big}}"}]}`
		thousand   = "withSequence: {count: 1000}"
		givesBig   = `outputs: {parameters: [{name: out, value: "x{{workflow.parameters.big}}"}]}`
	)
	for name, templates := range map[string][]string{
		"a loop that passes a large value": {"{name: m, steps: [[{name: s, template: take, " + thousand + ", " + passBig + "}]]}"},
		"nested loops": {
			"{name: m, steps: [[{name: s, template: inner, " + thousand + "}]]}",
			"{name: inner, dag: {tasks: [{name: s, template: take, " + thousand + "}]}}",
		},
		"loops that start none of their items": {
			"{name: m, steps: [[{name: s, template: inner, " + thousand + "}]]}",
			"{name: inner, parallelism: 1, steps: [[{name: s, template: gate, withSequence: {count: 5000}}]]}",
			"{name: gate, suspend: {}}",
		},
		"templates that start none of their steps": {
			"{name: m, steps: [[{name: s, template: inner, " + thousand + "}]]}",
			"{name: inner, steps: [" + repeated(300, "[{name: s%d, template: gate}]") + "]}", "{name: gate, suspend: {}}",
		},
		"a recursion that doubles a value": {`{name: m, inputs: {parameters: [{name: in, default: x}]}, steps: [[{name: s,
			template: m, arguments: {parameters: [{name: in, value: "{{inputs.parameters.in}}{{inputs.parameters.in}}"}]}}]]}`},
		"large outputs": {
			"{name: m, steps: [[{name: s, template: give, " + thousand + "}]]}",
			"{name: give, suspend: {duration: '0'}, " + givesBig + "}",
		},
		"an aggregate for each item of another loop": {
			`{name: m, steps: [[{name: a, template: give, withSequence: {count: 2}}], [{name: s, template: take, ` + thousand +
				`, arguments: {parameters: [{name: in, value: "{{steps.a.outputs.parameters.out}}"}]}}]]}`,
			"{name: give, suspend: {duration: '0'}, " + givesBig + "}",
		},
		"an item that is in the names of all inside it": {
			`{name: m, steps: [[{name: s, template: inner, withItems: ["{{workflow.parameters.big}}"]}]]}`,
			"{name: inner, steps: [[{name: s, template: take, " + thousand + "}]]}",
		},
	} {
		t.Run(name, func(t *testing.T) {
			d := newDriver(t, withBig(big, templates...))
			d.state.Allowance.Limit = limit
			d.execute([]string{"submit"})
			assert.Equal(t, events.Error, d.state.Phase)
			assert.Contains(t, d.state.Message, limitMessage)
			assert.Less(t, d.state.Size().Total(), 2*limit+limit/4, "one node may take it past the limit")
			d.requireReplays()
		})
	}
}

func TestPodsThatRunAlreadyAddNoOutputsPastTheLimit(t *testing.T) {
	const pods = 200
	d := newDriver(t, withBig(64<<10, fmt.Sprintf("{name: m, steps: [[{name: s, template: give, withSequence: {count: %d}}]]}", pods),
		`{name: give, container: {image: a, command: [a]}, outputs: {parameters: [{name: out, value: "x{{workflow.parameters.big}}"}]}}`))
	d.state.Allowance.Limit = 4 << 20
	d.execute([]string{"submit"})
	var ends []workflow.Input
	for i := range pods {
		seen := d.pods[d.state.Node(fmt.Sprintf("w[0].s(%d:%[1]d)", i)).Pod.Name]
		seen.Started, seen.End = true, exit("0", nil)
		ends = append(ends, workflow.PodSeen{Observation: seen})
	}
	d.decide(ends...)
	assert.Contains(t, d.state.Message, limitMessage)
	assert.Less(t, d.state.Size().Total(), 5<<20)
	d.requireReplays()
}

func TestOneStepCannotMakeUnboundedText(t *testing.T) {
	const big, times = 1 << 20, 5_000
	hundreds := repeated(times, `{name: p%d, value: "{{workflow.parameters.big}}"}`)
	for name, templates := range map[string][]string{
		"arguments": {"{name: m, steps: [[{name: s, template: take, arguments: {parameters: [" + hundreds + "]}}]]}"},
		"inputs":    {"{name: m, inputs: {parameters: [" + hundreds + "]}, suspend: {}}"},
		"outputs":   {"{name: m, steps: [[{name: s, template: take}]], outputs: {parameters: [" + hundreds + "]}}"},
	} {
		d := newDriver(t, withBig(big, templates...))
		made := 0
		d.quiet, d.state.Allowance.Grows = true, func(bytes int) { made += bytes }
		d.execute([]string{"submit"})
		assert.Contains(t, d.state.Message+fmt.Sprint(messagesOf(d.state)), "over 64 MiB in all", name)
		assert.InDelta(t, expression.MaxScopeBytes, made, 4*big, name)
	}
}

func messagesOf(state *workflow.State) (messages []string) {
	for _, n := range state.Nodes {
		messages = append(messages, n.Message)
	}
	return messages
}

func TestALoopOverALargeValueIsCommittedInPieces(t *testing.T) {
	d := newDriver(t, withBig(1<<20, `{name: m, steps: [[{name: s, template: take, withSequence: {count: 5000},
		arguments: {parameters: [{name: in, value: "{{workflow.parameters.big}}"}]}}]]}`))
	for inputs := []workflow.Input{d.submit}; len(d.state.Nodes) < 20; inputs = nil {
		before := len(d.state.Nodes)
		d.state.Decide(epoch, inputs...)
		require.LessOrEqual(t, len(d.state.Nodes)-before, 5)
	}
}

func TestAnOutlineOfARetriedWorkflowIsUnfinishedAndCanBeEnded(t *testing.T) {
	d := newDriver(t, "{entrypoint: work, templates: ["+work+"]}")
	for _, command := range []string{"submit", "exit w 1", "retry"} {
		d.execute(strings.Fields(command))
	}
	outline := workflow.New(d.state.Stream)
	for _, record := range d.history {
		outline.ApplyOutline(record, "too large")
	}
	assert.Empty(t, outline.Nodes)
	assert.Equal(t, d.state.Outcome, outline.Outcome)
	outline.Decide(epoch)
	outline.Decide(epoch, workflow.Shutdown{})
	assert.Equal(t, "abandoned while halted: too large", outline.Message)
}

func liveHeap() int {
	runtime.GC()
	runtime.GC() // What a sync.Pool has outlasts one.
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

func TestTheSizeIsCloseToWhatAWorkflowTakes(t *testing.T) {
	const count = 1_000
	loopOf := func(template string) string {
		return withBig(2_000, work, fmt.Sprintf("{name: m, steps: [[{name: s, template: %s, withSequence: {count: %d}}]]}", template, count))
	}
	chain, _ := shapes["chain of tasks"](count)
	for name, manifest := range map[string]string{
		"pods": loopOf("work"), "waits": loopOf("take"), "a chain of tasks": chain,
		"values": strings.Replace(loopOf("take"), "default: x", `default: "<{{workflow.parameters.big}}"`, 1),
	} {
		d := newDriver(t, manifest)
		d.execute([]string{"submit"})
		for i := 0; i < len(d.state.Nodes); i++ {
			if n := d.state.Nodes[i]; n.Pod != nil {
				d.observe(n.Name, exit("0", nil))
			}
		}
		before, state := liveHeap(), workflow.New(d.state.Stream)
		for _, record := range d.history {
			state.Apply(projections.EntryOf(record).Record())
		}
		state.Decide(epoch)
		held := liveHeap() - before
		shown, err := json.Marshal(projections.WholeWorkflow(state))
		require.NoError(t, err)
		t.Log(name, state.Size(), held, len(shown))
		assert.InEpsilon(t, held, state.Size().Held, 0.4, name)
		assert.InEpsilon(t, len(shown), state.Size().Shown, 0.4, name)
		assert.Equal(t, d.state.Size(), state.Size(), name)
	}
}
