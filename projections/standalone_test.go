package projections_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wakeline/wakeline/api/dashboard/pages/runtest"
	"github.com/wakeline/wakeline/domain/history"
	"github.com/wakeline/wakeline/domain/workflow"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

// varied has what a reader once had to work out from the manifest: defaults, names with tags, edges, targets, a loop,
// a set, an inline template and hooks.
const varied = `{entrypoint: main, onExit: work, arguments: {parameters: [{name: p, value: named}]},
  templateDefaults: {container: {image: usual}}, volumeClaimTemplates: [{metadata: {name: scratch}}], templates: [
  {name: work, container: {command: [work]}},
  {name: set, containerSet: {containers: [{name: a, image: a}, {name: main, image: b, dependencies: [a]}]}},
  {name: inner, steps: [[{name: "{{workflow.parameters.p}}", template: work, withItems: [1, 2], onExit: work}],
    [{name: own, inline: {container: {image: inline}}}, {name: never, template: work, when: "false"}]]},
  {name: main, dag: {target: last, tasks: [{name: first, template: set}, {name: unwanted, template: work},
    {name: each, template: inner, dependencies: [first], withItems: [x, y]},
    {name: last, template: work, depends: "each.AnySucceeded && first"}]}}]}`

// edited gives the records with each event as edit makes it, and as the store would hand them back.
func edited(records []events.Record, edit func(events.Event) events.Event) (all []events.Record) {
	for _, record := range records {
		record.Event = edit(record.Event)
		all = append(all, projections.EntryOf(record).Record())
	}
	return all
}

// outline is a graph as text.
func outline(p *projections.Part) string {
	var needs, inside []string
	for _, need := range p.Needs {
		needs = append(needs, need.Label)
	}
	for _, inner := range p.Parts {
		inside = append(inside, outline(inner))
	}
	return fmt.Sprint(p.Label, " ", p.Template, " ", p.Phase, needs, inside)
}

func assertReadsTheSame(t *testing.T, want, got *history.Workflow) {
	assert.Empty(t, got.Halted)
	assert.Empty(t, projections.DiffJSON(projections.StatusOf(want), projections.StatusOf(got)))
	assert.Equal(t, outline(projections.GraphOf(want, want).Top), outline(projections.GraphOf(got, got).Top))
	diff := projections.DiffRuns(&projections.Run{Workflow: want}, &projections.Run{Workflow: got})
	assert.Empty(t, diff.Nodes)
	for i, n := range want.Nodes {
		assert.Equal(
			t, fmt.Sprint(n.Images(), n.Item, n.Hooked),
			fmt.Sprint(got.Nodes[i].Images(), got.Nodes[i].Item, got.Nodes[i].Hooked), n.Name,
		)
	}
	assert.Equal(t, want.FailedStep, got.FailedStep)
}

func TestAFinishedRunReadsTheSameWhateverBecomesOfItsManifest(t *testing.T) {
	r := runtest.Submit(t, "default", "w", varied, runtest.Start).Finish("last")
	require.Equal(t, "w.last", r.FailedStep.Node)
	require.Len(t, r.Node("w.last").Needs(), 2)
	for name, manifest := range map[string]string{
		"it does not decode":   `{"spec": {"templates": 7}}`,
		"it does not validate": `{"spec": {"templates": [{"name": "main", "dag": {"tasks": [{"name": "a", "depends": "(("}]}}]}}`,
	} {
		t.Run(name, func(t *testing.T) {
			records := edited(r.History, func(event events.Event) events.Event {
				if submitted, is := event.(events.WorkflowSubmitted); is {
					submitted.Manifest = json.RawMessage(manifest)
					return submitted
				}
				return event
			})
			assertReadsTheSame(t, r.Workflow, history.Fold(r.Stream, records))

			state := projections.Fold(workflow.New(r.Stream), records)
			assert.Empty(t, state.Decide(r.Now.Add(time.Hour)), "the rules leave it alone")
			assert.Equal(t, projections.OfWorkflow(r.State, 1), projections.OfWorkflow(state, 1))
			assert.Equal(
				t, projections.ExplainWorkflow(r.State, r.Now, r.Now), projections.ExplainWorkflow(state, r.Now, r.Now),
			)
			assert.Error(t, state.Check(workflow.Retry{}), "they cannot run it again")

			running := projections.Fold(workflow.New(r.Stream), records[:5])
			assert.IsType(t, events.StreamHalted{}, running.Decide(r.Now)[0].Event, "nor go on with it")
		})
	}
}

func TestWhatLevelOneLacksIsSuppliedAsItWouldBeRecorded(t *testing.T) {
	r := runtest.Submit(t, "default", "w", varied, runtest.Start).Finish("own")
	records := edited(r.History, runtest.AtLevelOne)
	require.NoError(t, events.Level(1).Admit(records))
	assertReadsTheSame(t, r.Workflow, history.Fold(r.Stream, records))
}

func TestTheFailedStepIsTheOneThatDecided(t *testing.T) {
	const bad = "{name: bad, template: work}"
	for name, c := range map[string]struct {
		settings, main string
		failing        []string
		cause          events.Cause
		step           string
	}{
		"an exit handler fails later": {
			"onExit: work,", "steps: [[" + bad + "]]", []string{"bad", "w.onExit"}, events.CauseStepFailed, "w[0].bad",
		},
		"an exit handler spoils a success": {
			"onExit: work,", "steps: [[" + bad + "]]", []string{"w.onExit"}, events.CauseStepFailed, "w.onExit",
		},
		"a tolerated step fails later": {
			"", "steps: [[" + bad + ", {name: spare, template: work, continueOn: {failed: true}}]]",
			[]string{"bad", "spare"}, events.CauseStepFailed, "w[0].bad",
		},
		"a handled task fails later": {
			"", "dag: {tasks: [" + bad + ", {name: a, template: work}, {name: spare, template: work, depends: a}, " +
				"{name: mend, template: work, depends: spare.Failed}]}",
			[]string{"bad", "spare"}, events.CauseStepFailed, "w.bad",
		},
		"an item of a loop": {
			"", "dag: {tasks: [{name: each, template: work, withItems: [a, b, c]}]}",
			[]string{"each(1:b)"}, events.CauseStepFailed, "w.each(1:b)",
		},
		"the last attempt": {
			"", "retryStrategy: {limit: 1}, container: {image: a}", []string{"w(0)", "w(1)"}, events.CauseStepFailed,
			"w(1)",
		},
		"failFast": {
			"", "failFast: true, parallelism: 1, steps: [[" + bad + ", {name: b, template: work}]]",
			[]string{"bad"}, events.CauseFailFast, "w[0].bad",
		},
	} {
		t.Run(name, func(t *testing.T) {
			manifest := fmt.Sprintf(
				"{%s entrypoint: main, templates: [%s, {name: main, %s}]}", c.settings, runtest.Work, c.main,
			)
			r := runtest.Submit(t, "default", "w", manifest, runtest.Start).Finish(c.failing...)
			want := &events.FailedStep{Node: c.step, Cause: events.CausePodFailed, Message: "exit code 1"}
			for _, w := range []*history.Workflow{r.Workflow, history.Fold(r.Stream, edited(r.History, runtest.AtLevelOne))} {
				assert.Equal(t, c.cause, w.Cause)
				assert.Equal(t, want, w.FailedStep)
				causes := projections.GraphOf(w, w).Causes(3)
				require.Len(t, causes, 1)
				assert.Equal(t, c.step, causes[0].Latest().Node.Name)
			}
			assert.Equal(t, want, projections.ExplainWorkflow(r.State, r.Now, time.Time{}).FailedStep)
		})
	}
}

func TestAStoppedWorkflowBlamesNoStep(t *testing.T) {
	r := runtest.Submit(t, "default", "w", runtest.Loop(2), runtest.Start)
	r.After(time.Second, workflow.Shutdown{Strategy: "Stop"}).Finish("first")
	assert.Equal(t, events.CauseShutdown, r.Cause)
	assert.Equal(t, events.CauseShutdown, r.Node("w.first").Cause)
	assert.Nil(t, r.FailedStep)
	assert.Empty(t, projections.GraphOf(r.Workflow, r.Workflow).Causes(3))
}

func TestATemplatesPlanIsRecordedOnce(t *testing.T) {
	r := runtest.Submit(t, "default", "w", strings.Replace(varied, "[x, y]", "[a, b, c, d, e, f]", 1), runtest.Start)
	var planned []string
	for _, record := range r.Finish().History {
		if started, is := record.Event.(events.NodeStarted); is && started.Plan != nil {
			planned = append(planned, started.Template)
		}
	}
	slices.Sort(planned)
	assert.Equal(t, []string{"", "inner", "main", "set", "work"}, planned)
}
