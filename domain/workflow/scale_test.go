package workflow_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wakeline/wakeline/domain/workflow"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

const work = "{name: work, inputs: {parameters: [{name: in, default: x}]}, container: {image: a, command: [a]}}"

// shapes give a workflow of about size pods, and the name of its pod number i.
var shapes = map[string]func(size int) (string, func(i int) string){
	"fan-out": func(size int) (string, func(int) string) {
		return fmt.Sprintf(
				"{entrypoint: m, templates: [{name: m, steps: [[{name: s, template: work, withSequence: {count: %d}}]]}, %s]}",
				size, work,
			),
			func(i int) string { return fmt.Sprintf("w[0].s(%d:%[1]d)", i) }
	},
	"limited loop in a DAG": func(size int) (string, func(int) string) {
		return fmt.Sprintf("{entrypoint: m, parallelism: 5, templates: [{name: m, dag: {tasks: [{name: s, template: work, withSequence: {count: %d}}]}}, %s]}", size, work),
			func(i int) string { return fmt.Sprintf("w.s(%d:%[1]d)", i) }
	},
	"chain of tasks": func(size int) (string, func(int) string) {
		tasks := []string{"{name: t0, template: work}"}
		for i := 1; i < size; i++ {
			tasks = append(tasks, fmt.Sprintf("{name: t%d, template: work, depends: t%d, arguments: {parameters: [{name: in, value: '{{=tasks.t%[2]d.status}}'}]}}", i, i-1))
		}
		return fmt.Sprintf("{entrypoint: m, templates: [{name: m, dag: {tasks: [%s]}}, %s]}",
				strings.Join(tasks, ","), work),
			func(i int) string { return fmt.Sprint("w.t", i) }
	},
}

// Allocations stand for work, since they do not depend on the machine. Both sizes are past the cache of compiled
// expressions.
func TestOnePodCostsTheSameInAnyWorkflow(t *testing.T) {
	for name, shape := range shapes {
		cost := func(size int) float64 {
			manifest, node := shape(size)
			d, next := newDriver(t, manifest), 0
			d.quiet = true
			d.execute([]string{"submit"})
			return testing.AllocsPerRun(20, func() {
				d.observe(node(next), exit("0", nil))
				next++
			})
		}
		assert.LessOrEqual(t, cost(11_000), 1.5*cost(1_100), name)
	}
}

func TestALargeWorkflowsPodsAreListedLessOften(t *testing.T) {
	for size, want := range map[int]time.Duration{10: 15 * time.Second, 1_500: 15 * time.Second, 4_000: 40 * time.Second} {
		manifest, _ := shapes["fan-out"](size)
		d := newDriver(t, manifest)
		d.quiet = true
		d.execute([]string{"submit"})
		d.decide(workflow.Recheck{})
		assert.Equal(t, want, d.state.NextReminder(d.now).Sub(d.now), "%d pods", size)
	}
}

func BenchmarkWholeWorkflow(b *testing.B) {
	for name, shape := range shapes {
		for _, size := range []int{1_000, 10_000} {
			b.Run(fmt.Sprint(name, "/", size), func(b *testing.B) {
				manifest, node := shape(size)
				for b.Loop() {
					d := newDriver(b, manifest)
					d.quiet = true
					d.execute([]string{"submit"})
					for i := range size {
						d.observe(node(i), exit("0", nil))
					}
					require.Equal(b, events.Succeeded, d.state.Phase)
				}
				b.ReportMetric(float64(b.Elapsed().Microseconds())/float64(b.N*size), "µs/pod")
			})
		}
	}
}

func TestARunawayRecursionEnds(t *testing.T) {
	d := newDriver(t, "{entrypoint: m, templates: [{name: m, steps: [[{name: a, template: m}]]}]}")
	d.execute([]string{"submit"})
	assert.Equal(t, events.Failed, d.state.Phase)
	assert.Contains(t, d.said.String(), "Maximum recursion depth exceeded")
}

func TestAHistoryThatCannotBeReadCanStillBeEnded(t *testing.T) {
	for name, damage := range map[string]events.Event{
		"unreadable":   events.Unreadable{Type: "FromTheFuture"},
		"inconsistent": events.PodRunning{Node: "no such node"},
	} {
		d := newDriver(t, "{entrypoint: work, templates: ["+work+"]}")
		d.execute([]string{"submit"})
		d.history[2].Event = damage
		state := projections.Fold(workflow.New(d.state.Stream), d.history)
		decide := func(inputs ...workflow.Input) (names []string) {
			for _, record := range state.Decide(epoch, inputs...) {
				names = append(names, events.Name(record.Event))
			}
			return names
		}
		assert.Equal(t, []string{"StreamHalted"}, decide(), name)
		assert.Empty(t, decide(workflow.Resume{}), name)
		assert.Equal(t, epoch.Add(5*time.Minute), state.NextWake(epoch), name)
		assert.Equal(t, []string{"WorkflowDeleted", "WorkflowAbandoned"}, decide(workflow.Delete{}), name)
		assert.Equal(t, []workflow.Effect{{Kind: workflow.EffectRemoveObjects}}, state.Owed(epoch, 1), name)
	}
}
