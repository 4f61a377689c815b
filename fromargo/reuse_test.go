package fromargo_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/fromargo"
)

func TestACheckSaysWhereReuseWouldSaveMost(t *testing.T) {
	documents := []string{
		`{kind: WorkflowTemplate, metadata: {name: lib}, spec: {templates: [{name: stored, script: {image: a, source: b}}]}}`,
		`{kind: Workflow, metadata: {name: w}, spec: {entrypoint: main, templates: [
			{name: main, steps: [[{name: a, template: few, withItems: [1, 2]}, {name: b, template: many, withSequence: {count: 40}},
				{name: c, template: daemon, withSequence: {count: 50}}, {name: d, template: decided, withSequence: {count: 50}},
				{name: e, template: http, withSequence: {count: 50}}, {name: f, template: many},
				{name: g, templateRef: {name: lib, template: stored}, withParam: '[1]'}]]},
			{name: few, container: {image: a}}, {name: many, container: {image: a}}, {name: daemon, daemon: true, container: {image: a}},
			{name: decided, metadata: {annotations: {wakeline.io/reuse: never}}, container: {image: a}}, {name: http, http: {url: 'http://a'}}]}}`,
	}
	node := func(template, end string) string {
		return fmt.Sprintf("{type: Pod, templateName: %s, startedAt: '2030-01-01T00:00:00Z', finishedAt: '2030-01-01T00:%sZ'}", template, end)
	}
	for i := range 3 {
		documents = append(documents, fmt.Sprintf(`{kind: Workflow, metadata: {name: r-%d, generateName: r-, uid: u%[1]d},
			status: {phase: Succeeded, nodes: {a: %s, b: %s}},
			spec: {entrypoint: quick, templates: [{name: quick, container: {image: a}}, {name: slow, container: {image: a}}]}}`,
			i, node("quick", "00:10"), node("slow", "30:00")))
	}
	files := &fromargo.Files{
		Paths: []string{"-"}, Stdin: strings.NewReader(strings.Join(documents, "\n---\n")),
		NamespaceOf: func(*spec.Header) string { return "team" },
	}
	report, err := fromargo.Check(t.Context(), files, "", 10)
	require.NoError(t, err)
	var lines []string
	for _, advice := range report.Reuse {
		lines = append(lines, fmt.Sprint(advice.Object.Name, " ", advice.Template, " ", advice.ShortSteps, advice.Seconds, advice.Calls, advice.Loops))
	}
	assert.Equal(t, []string{"r- quick 3 30 0 0", "w many 0 0 41 0", "lib stored 0 0 0 1"}, lines)
}
