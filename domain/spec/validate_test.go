package spec_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
)

const echo = `{name: echo, inputs: {parameters: [{name: text, default: ""}]}, container: {image: busybox}, outputs: {parameters: [{name: out, valueFrom: {path: /out}}]}}`

const copier = `{name: copy, inputs: {artifacts: [{name: in, path: /in}]}, container: {image: a}, outputs: {artifacts: [{name: out, path: /out}]}}`

func manifestOf(settings, main string) string {
	return "{metadata: {name: a}, spec: {entrypoint: main, " + settings + " templates: [{name: main, " + main + "}, " + echo + ", " + copier + "]}}"
}

func validate(t *testing.T, settings, main string) string {
	library := spec.Library{{Kind: events.KindTemplate, Name: "gone"}: nil}
	workflow, faults := decode[spec.Workflow](t, manifestOf(settings, main))
	return faults.With(spec.ValidateWorkflow(workflow, library)).Refusals().Error()
}

func TestValidation(t *testing.T) {
	const pod, main = "container: {image: busybox}", "spec.templates[0]"
	step := func(fields string) string { return "steps: [[{name: a, template: echo, " + fields + "}]]" }
	reads := func(tag string) string { return "arguments: {parameters: [{name: text, value: '{{" + tag + "}}'}]}" }
	for _, c := range []struct{ settings, main, want string }{
		{"", pod, ""},
		{"", "script: {image: busybox, source: '{{ item }} {{ .Values.x }} {{= <% %> =}}'}", ""},
		{"", "", main + ": needs exactly one of container, script, containerSet"},
		{"", "container: {volumeMounts: [{name: dta}]}, volumes: [{name: data}]", main + ".container.image: is required\n" +
			main + `.container.volumeMounts[0].name: volume 'dta' not found in workflow spec; did you mean "data"?`},
		{"", "inputs: {parameters: [{name: x}]}, " + pod, `spec.arguments: inputs.parameters.x was not supplied to template "main"`},
		{"", "steps: [[{name: a, template: ecko}]]", main + `.steps[0][0].template: template name 'ecko' undefined; did you mean "echo"?`},
		{"", "steps: [[{name: a, templateRef: {name: gone, template: x}}]]", main + `.steps[0][0].templateRef: WorkflowTemplate "gone" not found`},
		{"", "steps: [[{name: a, template: echo}], [{name: a, template: echo}]]", main + `.steps[1][0].name: "a" is not unique`},
		{"", step("withItems: [1], withParam: '[]'"), main + ".steps[0][0]: can have only one of withItems, withParam and withSequence"},
		{"", step("withSequence: {count: 100001}"), main + ".steps[0][0].withSequence: has more than the 100000 items that a loop may have"},
		{"", step(reads("item.x")), "only a step or task that loops has an item"},
		{"", step(reads("steps.a.status")), `step "a" is not in an earlier group`},
		{"", step(reads("workflow.nmae")), `did you mean "name"?`},
		{"", step(reads("workflow.parameters.x")), "spec.arguments has no such parameter"},
		{"", step("when: 'a b'"), main + ".steps[0][0].when: invalid 'when' expression"},
		{"", "dag: {tasks: [{name: a, template: echo}, {name: b, template: echo, " + reads("tasks.a.status") + "}]}", `task "b" does not depend on "a"`},
		{"", "dag: {tasks: [{name: a, template: echo}, {name: b, template: echo, depends: a, " + reads("tasks.a.outputs.parameters.oot") + "}]}", `did you mean "out"?`},
		{"", "dag: {tasks: [{name: a, template: echo, depends: b}, {name: b, template: echo, dependencies: [a]}]}", "dependency cycle: a -> b -> a"},
		{"", "dag: {target: c, tasks: [{name: a, template: echo}, {name: b, template: echo, depends: a.AllFailed}]}",
			main + ".dag.tasks[1].depends: a.AllFailed needs a task that loops\n" + main + `.dag.target: there is no task "c"`},
		{"", "dag: {target: '{{inputs.parameters.goal}}', tasks: [{name: a, template: echo}]}", main + ".dag.target: failed to resolve {{inputs.parameters.goal}}"},
		{"", "dag: {tasks: [{name: 'a-{{workflow.name}}', template: echo}, {name: b, template: echo, depends: 'a-{{workflow.name}}.Failed'}]}", ""},
		{"", "steps: [[{name: 'a-{{inputs.parameters.x}}', template: echo}]]", main + ".steps[0][0].name: failed to resolve {{inputs.parameters.x}}"},
		{"", "steps: [[{name: 'a-{{=1}}', template: echo}]]", main + `.steps[0][0].name: "a-{{=1}}" must match`},
		{"", "inputs: {artifacts: [{name: a, path: /a, optional: true, http: {url: ''}}]}, " + pod, ""},
		{"", "inputs: {artifacts: [{name: a, path: /a, http: {url: ''}}]}, " + pod, main + ".inputs.artifacts[0].http.url: is required"},
		{"", "timeout: 1m, " + step(""), main + ".timeout: is only for templates that run a pod"},
		{"", "retryStrategy: {retryPolicy: Often}, " + pod,
			main + `.retryStrategy.retryPolicy: "Often" is not one of Always, OnFailure, OnError, OnTransientError`},
		{"arguments: {parameters: [{name: x, value: c, enum: [a, b]}]},", pod, `spec.arguments.parameters[0].value: "c" is not one of a, b`},
		{"podDisruptionBudget: {minAvailable: 150%},", pod, `spec.podDisruptionBudget.minAvailable: "150%" is not a number of pods or a percentage`},
		{"onExit: ecko,", pod, `spec.onExit.template: template name 'ecko' undefined`},
		{"", step("hooks: {late: {template: echo, " + reads("steps.a.outputs.parameters.out") + "}}"), main + ".steps[0][0].hooks[late].expression: is required"},
		{"hooks: {exit: {template: echo, " + reads("steps.a.status") + "}},", pod, `there is no step "a"`},
		{"podGC: {strategy: Always},", pod, `spec.podGC.strategy: "Always" is not one of`},
		{"podSpecPatch: 'containers: [{name: main, resources: []}]',", pod, "spec.podSpecPatch: containers[0].resources: is a list"},
		{"", "podSpecPatch: 'hostname: {{=sprig.nit(1)}}', " + pod, `sprig has no function "nit"`},
	} {
		assertFaults(t, c.want, validate(t, c.settings, c.main))
	}
}

// assertFaults wants part of a report, which has no more faults than that part.
func assertFaults(t *testing.T, want, got string) {
	t.Helper()
	if want == "" {
		assert.Empty(t, got)
	}
	assert.Contains(t, got, want)
	assert.Equal(t, strings.Count(want, "\n"), strings.Count(got, "\n"), got)
}

func TestCronValidation(t *testing.T) {
	cron, faults := decode[spec.CronWorkflow](t, `{metadata: {name: `+strings.Repeat("a", 53)+`}, spec: {schedule: x,
		schedules: ["0 0 30 2 *", "* * *", "0 0 29 2 *", "TZ=UTC"], concurrencyPolicy: Deny, workflowSpec: {}}}`)
	var paths []string
	for _, fault := range faults.With(spec.ValidateCron(cron, nil)).Refusals() {
		paths = append(paths, fault.Path)
	}
	assert.Equal(t, []string{"spec.schedule", "metadata.name", "spec.schedules[1]", "spec.schedules[3]",
		"spec.concurrencyPolicy", "spec.workflowSpec.entrypoint"}, paths)
}
