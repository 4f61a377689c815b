package spec_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAVariableThatWouldStayAsTextIsWarnedAbout(t *testing.T) {
	manifest := func(settings, tag string) string {
		return "{apiVersion: argoproj.io/v1alpha1, kind: Workflow, metadata: {name: w}, spec: {entrypoint: a, " + settings +
			`templates: [{name: a, inputs: {parameters: [{name: size, value: b}]}, container: {image: a, args: ["` + tag + `"]}}]}}`
	}
	for tag, warning := range map[string]string{
		"{{retries}}":                      "args[0]: {{retries}} stays as text: the template has no retryStrategy",
		"{{lastRetry.message}}":            "the template has no retryStrategy",
		"{{=inputs.parameters.sise}}":      "the template has no such input",
		"{{=steps.a.outputs.result}}":      "pass the value as an argument",
		"{{=inputs.parameters.size + }}":   "stays as text: ",
		"{{=inputs.parameters.size}}":      "",
		"{{=inputs.parameters.x ?? 'no'}}": "",
		"{{pod.name}} {{ jinja.name }}":    "",
	} {
		if got := warningsOf(t, manifest("", tag)); warning == "" {
			assert.Empty(t, got, tag)
		} else {
			assert.Contains(t, got, warning, tag)
		}
	}
	assert.Empty(t, warningsOf(t, manifest("retryStrategy: {limit: 1}, ", "{{retries}}")))

	const cycle = `arguments: {parameters: [{name: x, value: "{{workflow.parameters.a}}"},
		{name: a, value: "{{workflow.parameters.b}}"}, {name: b, value: "{{=workflow.parameters.a}}"}]}, `
	assert.Contains(t, warningsOf(t, manifest(cycle, "")), "the parameters read each other in a cycle: a -> b -> a")
}
