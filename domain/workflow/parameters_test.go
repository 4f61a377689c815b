package workflow_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wakeline/wakeline/domain/workflow"
	"github.com/wakeline/wakeline/events"
)

// Each list is tried as the workflow's arguments and as a template's inputs. P stands for the variables' prefix.
func TestParametersResolveInAnyOrder(t *testing.T) {
	for list, want := range map[string]string{
		`{name: a, value: "1{{P.b}}"}, {name: b, value: "2{{P.c}}"}, {name: c, value: "3"}`:                                              "pod 123",
		`{name: a, value: "{{=asInt(P['b-b']) + 1}}"}, {name: b-b, value: "1"}`:                                                          "pod 2",
		`{name: a, value: "{{P.{{P.which}}}}"}, {name: which, value: c}, {name: c, value: picked}`:                                       "pod picked",
		`{name: a, value: "{{=P[P.b]}}"}, {name: b, value: c}, {name: c, value: x}, {name: d, value: "{{P.a}}"}`:                         "pod x",
		`{name: a, value: "{{=P.none ?? P.b}}"}, {name: b, value: spare}`:                                                                "pod spare",
		`{name: a, value: "{{P.b}}!"}, {name: b, valueFrom: {configMapKeyRef: {name: "{{P.c}}", key: key}}}, {name: c, value: labelled}`: "pod w!",
		`{name: a, value: "{{P.a}}"}`: ".a: the parameters read each other in a cycle: a -> a",
		`{name: a, value: "{{P.b}}"}, {name: b, value: "{{=P.c}}"}, {name: c, value: "{{P.b}}"}`: ".b: the parameters read each other in a cycle: b -> c -> b",
	} {
		for prefix, manifest := range map[string]string{
			"workflow.parameters": `{entrypoint: a, arguments: {parameters: [%s]}, templates: [{name: a, %s}]}`,
			"inputs.parameters":   `{entrypoint: a, templates: [{name: a, inputs: {parameters: [%s]}, %s}]}`,
		} {
			manifest = fmt.Sprintf(manifest, list, `container: {image: a, command: [a], args: ["{{P.a}}"]}`)
			d := newDriver(t, strings.ReplaceAll(manifest, "P", prefix))
			d.execute([]string{"submit"})
			assert.Contains(t, d.said.String(), want+"\n", manifest)
		}
	}
}

func TestAnInlineTemplatesInputMayReadTheOuterOneOfItsName(t *testing.T) {
	d := newDriver(t, `{entrypoint: a, templates: [{name: a, inputs: {parameters: [{name: x, value: outer}]}, steps: [[{name: s, inline: {
		inputs: {parameters: [{name: x, value: "{{inputs.parameters.x}}!"}]},
		container: {image: a, command: [a], args: ["{{inputs.parameters.x}}"]}}}]]}]}`)
	d.execute([]string{"submit"})
	assert.Contains(t, d.said.String(), "pod outer!\n")
}

func TestAnEventsPayloadIsNotScannedBesideALateTag(t *testing.T) {
	d := newDriver(t, `{entrypoint: a, retryStrategy: {limit: 1}, arguments: {parameters: [
		{name: mixed, value: "{{retries}} {{workflow.parameters.payload}}"},
		{name: payload, value: "{{retries}}{{workflow.parameters.mixed}}"}]},
		templates: [{name: a, container: {image: a, command: [a], args: ["{{workflow.parameters.mixed}}"]}}]}`)
	d.submit.Event.Literal = []string{"payload"}
	d.execute([]string{"submit"})
	assert.Contains(t, d.said.String(), "pod 0 {{retries}}{{workflow.parameters.mixed}}\n")
	assert.Empty(t, d.state.Warnings)
}

func TestAVariableThatRepeatsAFieldHasItsTagsResolved(t *testing.T) {
	d := newDriver(t, `{entrypoint: "{{workflow.parameters.p}}", serviceAccountName: "{{workflow.parameters.p}}-runner",
		workflowMetadata: {annotations: {run: "of-{{workflow.name}}"}}, arguments: {parameters: [{name: p, value: a}]},
		templates: [{name: a, container: {image: a, command: [a],
			args: ["{{workflow.mainEntrypoint}}", "{{workflow.serviceAccountName}}", "{{workflow.annotations.run}}",
				"{{=fromJSON(workflow.annotations.json).run}}", "{{='{' + '{retries}}'}}"]}}]}`)
	d.execute([]string{"submit"})
	assert.Contains(t, d.said.String(), "pod a a-runner of-w of-w {{retries}}\n")
}

func TestASuspendThatIsStoppedKeepsWhatWasSupplied(t *testing.T) {
	d := newDriver(t, `{entrypoint: a, templates: [{name: a, suspend: {}, outputs: {parameters: [
		{name: unanswered, valueFrom: {supplied: {}}}, {name: who, globalName: who, valueFrom: {supplied: {}}}]}}]}`)
	for _, command := range []string{"submit", "set name=w - who=ops", "stop"} {
		d.execute(strings.Fields(command))
	}
	assert.Equal(t, events.Failed, d.state.Phase)
	assert.Equal(t, []events.Parameter{{Name: "who", Value: "ops"}}, d.state.Outputs)
}

// The release recorded no globals with a pod.
func TestAPodWithoutARecordEndsWithTheKeyThatItWroteTo(t *testing.T) {
	d := newDriver(t, `{entrypoint: main, templates: [
		{name: main, dag: {tasks: [
			{name: first, template: set}, {name: second, template: set, depends: first}, {name: write, template: write, depends: first}]}},
		{name: set, container: {image: a, command: [a]}, outputs: {parameters: [{name: v, globalName: g, valueFrom: {path: /v}}]}},
		{name: write, retryStrategy: {limit: 1}, container: {image: a, command: [a]},
		 outputs: {artifacts: [{name: a, path: /a, s3: {key: "{{workflow.outputs.parameters.g}}"}}]}}]}`)
	for _, command := range []string{"submit", "exit w.first 0 v=one", "exit w.second 0 v=two"} {
		d.execute(strings.Fields(command))
	}
	replay := workflow.NewReplay(d.state.Stream)
	for i, record := range d.history {
		if submitted, is := record.Event.(events.WorkflowSubmitted); is {
			submitted.Outline = nil
			d.history[i].Event = submitted
		}
		if started, is := record.Event.(events.NodeStarted); is {
			started.Globals = nil
			d.history[i].Event = started
		}
		d.history[i].Input = nil
		replay.Add(d.history[i])
	}
	assert.Nil(t, replay.Finish())

	d.execute([]string{"restart"})
	d.execute(strings.Fields("exit w.write(0) 0 saved=a"))
	saved := d.state.Node("w.write").Outputs.Artifacts
	require.Len(t, saved, 1)
	assert.Equal(t, "one", saved[0].Key())
}
