package spec_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/wakeline/wakeline/domain/expression"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
)

const (
	plainPod    = "container: {image: a}"
	callsEcho   = "steps: [[{name: a, template: echo}]]"
	lacksVolume = "container: {image: a, volumeMounts: [{name: disk, mountPath: /d}]}"
)

// warningsOf gives the warnings of a workflow that must be taken.
func warningsOf(t *testing.T, manifest string) string {
	t.Helper()
	workflow, faults := decode[spec.Workflow](t, manifest)
	faults = faults.With(spec.ValidateWorkflow(workflow, nil))
	require.NoError(t, faults.Err(), manifest)
	return faults.Error()
}

func TestAFieldThatDoesNothingIsWarnedAboutAndTakenOut(t *testing.T) {
	const request, set = "url: 'http://a', ", "containers: [{name: a, image: a}]"
	input := func(fields string) string {
		return "inputs: {artifacts: [{name: a, optional: true, " + fields + "}]}, "
	}
	output := func(fields string) string { return "outputs: {artifacts: [{name: a, " + fields + "}]}, " }
	parameter := func(side, fields string) string { return side + ": {parameters: [{name: a, " + fields + "}]}, " }
	// Each idle field, and nothing else, holds the word idle, or has the name that its path ends in.
	for path, template := range map[string]string{
		"sidecars":                           "sidecars: [{name: idle}], " + callsEcho,
		"serviceAccountName":                 "serviceAccountName: idle, " + callsEcho,
		"podSpecPatch":                       "podSpecPatch: '{{workflow.parameters.idle}}', " + callsEcho,
		"daemon":                             "daemon: true, " + callsEcho,
		"nodeSelector":                       "nodeSelector: {a: idle}, suspend: {}",
		"activeDeadlineSeconds":              "activeDeadlineSeconds: 1, suspend: {}",
		"failFast":                           "failFast: true, " + plainPod,
		"inputs.parameters[0].valueFrom":     parameter("inputs", "default: x, valueFrom: {supplied: {}}") + plainPod,
		"inputs.artifacts[0].fromExpression": input("path: /a, fromExpression: idle") + plainPod,
		"inputs.artifacts[0].mode":           input("mode: 1") + callsEcho,
		"outputs.artifacts":                  output("path: /idle") + "http: {" + request + "}",
		"outputs.artifacts[0].subPath":       output("path: /a, subPath: idle") + plainPod,
		"outputs.artifacts[0].s3":            output("from: '{{workflow.outputs.artifacts.a}}', s3: {key: idle}") + callsEcho,
		"outputs.parameters[0].valueFrom":    parameter("outputs", "valueFrom: {jsonPath: idle}") + "http: {" + request + "}",
		"http.body":                          "http: {" + request + "body: idle, bodyFrom: {bytes: YQ==}}",
		"containerSet.retryStrategy":         "containerSet: {" + set + ", retryStrategy: {duration: 1s}}",
		"resource.mergeStrategy":             "resource: {action: get, flags: [a], mergeStrategy: idle}",
	} {
		manifest := manifestOf("", template)
		assertFaults(t, "spec.templates[0]."+path+": does nothing: ", warningsOf(t, manifest))

		workflow, _ := decode[spec.Workflow](t, manifest)
		declared := encoded(t, workflow)
		routine, err := spec.NewProgram(&workflow.Spec, nil).Routine(events.Origin{}, "main")
		require.NoError(t, err)
		assert.NotContains(t, encoded(t, routine.Template), "idle")
		assert.NotContains(t, encoded(t, routine.Template), `"`+path[strings.LastIndex(path, ".")+1:]+`"`)
		assert.Equal(t, declared, encoded(t, workflow), "the manifest stays as it was written")
	}
}

func encoded(t *testing.T, value any) string {
	text, err := json.Marshal(value)
	require.NoError(t, err)
	return string(text)
}

func TestWhatArgoRunsIsTakenWithAWarning(t *testing.T) {
	step := func(fields string) string { return "steps: [[{name: a, template: echo, " + fields + "}]]" }
	passes := func(fields string) string { return step("arguments: {parameters: [{name: text, " + fields + "}]}") }
	gives := func(fields string) string { return step("arguments: {artifacts: [{name: x, " + fields + "}]}") }
	measures := func(how string) string {
		return "metrics: {prometheus: [{name: a, help: b, " + how + "}]}, " + plainPod
	}
	for _, c := range []struct{ settings, main, want string }{
		{"templateDefaults: {serviceAccountName: a, failFast: true, timeout: 1m},", callsEcho, ""},
		{"", "nodeSelector: {a: b}, " + callsEcho, ""},
		{"", passes("value: a, valueFrom: {supplied: {}}"), "valueFrom: does nothing: value outranks it"},
		{"", passes("value: '{{ item }}'"), "only a step or task that loops has an item (it stays as text)"},
		{"", gives("raw: {data: a}, path: /a"), "artifacts[0].path: does nothing"},
		{"", gives("raw: {data: '{{steps.a.outputs.result}}'}"), "(the template takes no such artifact)"},
		{"", step("inline: {" + plainPod + "}"), "template: does nothing: inline outranks it"},
		{"", step("hooks: {late: {expression: 'false', template: gone}}"), "'gone' undefined (a run that gets here fails)"},
		{"onExit: echo, hooks: {exit: {template: gone}},", plainPod, "spec.hooks[exit]: does nothing: onExit outranks it"},
		{"", "inputs: {artifacts: [{name: a, path: /a, mode: 777, raw: {data: a}}]}, " + plainPod, "777 gives the permissions 0411"},
		{"", "retryStrategy: {backoff: {duration: 1d}}, " + plainPod, "(a failure ends in Error, and is not retried)"},
		{"metrics: {prometheus: [{name: a, counter: {value: '1'}}]},", plainPod, "help: is required (the metric is not emitted)"},
		{"", measures("gauge: {realtime: true, value: '1'}"), "a realtime gauge can only show {{duration}}"},
		{"", measures("histogram: {value: '1', buckets: [2, 1]}"), "each must be greater than the one before"},
		{"", "memoize: {key: a, cache: {configMap: {name: a, key: b}}}, " + plainPod, "configMap.key: does nothing"},
		{"", "outputs: {result: a}, " + plainPod, "outputs.result: does nothing"},
		{"podSpecPatch: 'containers: [{name: main, resourcs: {}}]',", plainPod,
			`spec.podSpecPatch: containers[0].resourcs: does nothing: unknown field; did you mean "resources"?`},
		{"", "podSpecPatch: 'hostnam: {{pod.name}}', " + plainPod, "podSpecPatch: hostnam: does nothing"},
		{"arguments: {parameters: [{name: p, value: 'hostnam: a'}]}, podSpecPatch: '{{workflow.parameters.p}}',", plainPod,
			`podSpecPatch for template "main": hostnam: does nothing`},
		{"podGC: {deleteDelayDuration: 1d},", plainPod, "(the default delay applies)"},
		{"ttlStrategy: {secondsAfterFailure: -1},", plainPod, "(the workflow is removed as soon as it ends)"},
		{"podMetadata: {annotations: {a: '{{workflow.parameters.a}}'}},", plainPod, "spec.podMetadata.annotations[a]: failed to resolve"},
	} {
		assertFaults(t, c.want, warningsOf(t, manifestOf(c.settings, c.main)))
	}
}

func withLeaf(main, leaf string) string {
	return "{metadata: {name: a}, spec: {entrypoint: main, templates: [{name: main, " + main + "}, {name: leaf, " + leaf + "}]}}"
}

func TestAFailureIsRefusedOnlyWhereARunSurelyGetsToIt(t *testing.T) {
	const refused, conditional, unreached = "", "(a run that gets here fails)", "(the entrypoint does not lead here)"
	const first = "{name: a, inline: {" + plainPod + "}"
	for main, want := range map[string]string{
		"steps: [[{name: a, template: leaf}]]":                                     refused,
		"steps: [[{name: a, inline: {steps: [[{name: b, template: leaf}]]}}]]":     refused,
		"steps: [[" + first + ", onExit: leaf}]]":                                  refused,
		"dag: {tasks: [" + first + "}, {name: b, template: leaf, depends: a}]}":    refused,
		"steps: [[{name: a, template: leaf, when: 'false'}]]":                      conditional,
		"steps: [[{name: a, template: leaf, withParam: '[]'}]]":                    conditional,
		"steps: [[{name: a, template: leaf, continueOn: {error: true}}]]":          conditional,
		"steps: [[{name: a, template: '{{workflow.name}}'}]]":                      conditional,
		"dag: {tasks: [" + first + "}, {name: b, template: leaf, depends: '!a'}]}": conditional,
		"dag: {target: a, tasks: [" + first + "}, {name: b, template: leaf}]}":     conditional,
		plainPod: unreached,
	} {
		workflow, _ := decode[spec.Workflow](t, withLeaf(main, lacksVolume))
		faults := spec.ValidateWorkflow(workflow, nil)
		require.Len(t, faults, 1, main)
		assert.Equal(t, want != refused, faults[0].Warning, main)
		assert.Equal(t, strings.TrimSpace("volume 'disk' not found in workflow spec "+want), faults[0].Message, main)

		program := spec.NewProgram(&workflow.Spec, nil)
		leaf, err := program.Routine(events.Origin{}, "leaf")
		require.NoError(t, err)
		assert.EqualError(t, program.CheckStart(leaf), "container.volumeMounts[0].name: volume 'disk' not found in workflow spec")
	}
}

func TestWhatArgoRefusesIsTakenOnlyWhereNoRunGets(t *testing.T) {
	const leaf = "container: {image: '{{workflow.parameters.image}}'}"
	assert.Contains(t, warningsOf(t, withLeaf(plainPod, leaf)), "(the entrypoint does not lead here)")
	workflow, _ := decode[spec.Workflow](t, withLeaf("steps: [[{name: a, template: leaf, when: 'false'}]]", leaf))
	assert.ErrorContains(t, spec.ValidateWorkflow(workflow, nil).Err(), "spec.arguments has no such parameter")
}

func TestAnInputsOwnValueCountsOnlyWhereNoArgumentReplacesIt(t *testing.T) {
	for arguments, inputs := range map[string]string{
		"parameters: [{name: a, value: b}]":      "parameters: [{name: a, value: '{{workflow.parameters.a}}'}]",
		"artifacts: [{name: a, raw: {data: b}}]": "artifacts: [{name: a, path: /a, s3: {key: '{{workflow.parameters.a}}'}}]",
	} {
		leaf := "inputs: {" + inputs + "}, " + plainPod
		replaced := withLeaf("steps: [[{name: a, template: leaf, arguments: {"+arguments+"}}]]", leaf)
		assertFaults(t, "no such parameter (an argument must replace it)", warningsOf(t, replaced))

		workflow, _ := decode[spec.Workflow](t, withLeaf("steps: [[{name: a, template: leaf}]]", leaf))
		assert.ErrorContains(t, spec.ValidateWorkflow(workflow, nil).Err(), "no such parameter")
	}
}

func TestNoNumberOfWarningsHidesARefusal(t *testing.T) {
	var templates string
	for i := range 300 {
		templates += fmt.Sprintf("{name: t%d, failFast: true, %s}, ", i, lacksVolume)
	}
	workflow, _ := decode[spec.Workflow](t, "{metadata: {name: a}, spec: {entrypoint: t299, templates: ["+templates+"]}}")
	faults := spec.ValidateWorkflow(workflow, nil)
	assert.EqualError(t, faults.Err(), "spec.templates[299].container.volumeMounts[0].name: volume 'disk' not found in workflow spec")
	assert.Len(t, faults.Warnings(), 101)
}

func readManifest(t *testing.T, text string) spec.Manifest {
	documents, err := spec.ReadDocuments([]byte(text))
	require.NoError(t, err)
	manifest, known := spec.ReadManifest(events.Kind(documents[0].Kind()), documents[0])
	require.True(t, known)
	return manifest
}

func TestAFieldsNameMayBeInAnyCase(t *testing.T) {
	mounting := func(fields string) spec.Manifest {
		return readManifest(t, `{kind: WorkflowTemplate, metadata: {name: a}, spec: {templates: [
			{name: a, container: {image: a, volumeMounts: [{name: a, `+fields+`}]}}]}}`)
	}
	manifest := mounting("subpath: b")
	assert.Equal(t, "b", manifest.Runs.Templates[0].Container.VolumeMounts[0].SubPath)
	assert.Equal(t, `spec.templates[0].container.volumeMounts[0].subpath: is read as "subPath"`, manifest.Validate(nil).Warnings().Error())
	assert.ErrorContains(t, mounting("subpath: b, subPath: c").Validate(nil).Err(), "is given twice")
	assert.ErrorContains(t, mounting("subpat: b").Validate(nil).Err(), `unknown field; did you mean "subPath"?`)
}

func TestAPatchIsAppliedWithoutItsUnknownFields(t *testing.T) {
	base := corev1.PodSpec{Containers: []corev1.Container{{Name: "main"}}}
	patch := "{hostname: a, hostnam: b, containers: [{name: main, Resources: {limits: {cpu: 2}}}]}"
	patched, err := spec.ApplyPatch(base, patch, &expression.Scope{})
	require.NoError(t, err)
	assert.Equal(t, "a", patched.Hostname)
	assert.Equal(t, "2", patched.Containers[0].Resources.Limits.Cpu().String())
}

func TestWarningsOfOtherKinds(t *testing.T) {
	const runs = "{entrypoint: a, templates: [{name: a, " + plainPod + "}]}"
	cron := func(fields string) string {
		return "{kind: CronWorkflow, metadata: {name: a}, spec: {workflowSpec: " + runs + ", " + fields + "}}"
	}
	binding := func(fields string) string {
		return `{kind: WorkflowEventBinding, metadata: {name: a}, spec: {event: {selector: 'true'},
			submit: {workflowTemplateRef: {name: a}, ` + fields + "}}}"
	}
	for _, c := range []struct{ manifest, want string }{
		{cron("schedules: ['0 0 31 2 *']"), `spec.schedules[0]: "0 0 31 2 *" names no day that exists, so it starts no run`},
		{cron("schedules: ['@daily'], failedJobsHistoryLimit: -1"), "(the default limit applies)"},
		{binding("arguments: {artifacts: [{name: a}]}"), "spec.submit.arguments.artifacts: does nothing"},
		{binding("metadata: {namespace: b}"), "spec.submit.metadata.namespace: does nothing"},
		{"{kind: Workflow, metadata: {name: a, uid: b, finalizers: [c]}, spec: " + runs + "}", "metadata.finalizers: does nothing"},
		{"{kind: WorkflowTemplate, metadata: {name: a}, spec: " + runs + ", status: {conditions: []}}", ""},
	} {
		faults := readManifest(t, c.manifest).Validate(nil)
		require.NoError(t, faults.Err())
		assertFaults(t, c.want, faults.Error())
	}
}

func TestLintWarnsOfWhatOnlyASubmitterCanGive(t *testing.T) {
	manifest := readManifest(t, `{kind: Workflow, metadata: {name: a}, spec: {entrypoint: a, arguments: {parameters: [{name: b}]},
		templates: [{name: a, inputs: {parameters: [{name: c}]}, `+plainPod+`}]}}`)
	refusals, linted := manifest.Validate(nil).Refusals(), manifest.Lint(nil)
	require.NoError(t, linted.Err())
	require.Len(t, refusals, 2)
	for i, refusal := range refusals {
		assert.Equal(t, refusal.String()+" (it must be given when the workflow is submitted)", linted[i].String())
	}
}

func TestAWindowsStepThatNeedsTheShimIsRefused(t *testing.T) {
	const windows, linux = "nodeSelector: {kubernetes.io/os: windows}, ", "nodeSelector: {kubernetes.io/os: linux}, "
	const script, want = "script: {image: a, source: a}", "has script: " + spec.NotOnWindows
	calling := func(template string) string { return "steps: [[{name: a, inline: {" + template + "}}]]" }
	for _, c := range []struct{ settings, main, want string }{
		{"", windows + script, want},
		{windows, script, want},
		{"", windows + calling(script), want},
		{windows, linux + calling(script), ""},
		{windows, plainPod, ""},
	} {
		assertFaults(t, c.want, validate(t, c.settings, c.main))
	}
}
