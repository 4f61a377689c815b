package local

import (
	"encoding/json"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wakeline/wakeline/domain/spec"
)

const (
	idleWorkflow = `{"kind": "Workflow", "metadata": {"generateName": "idle-"}, "spec": {"entrypoint": "main",
		"templates": [{"name": "main", "Suspend": {"duration": "0"}, "schedulerName": "a"}]}}`
	caseWarning = `spec.templates[0].Suspend: is read as "suspend"`
	idleWarning = "spec.templates[0].schedulerName: does nothing: a suspend template runs no pod"
)

func TestWarningsShowWhereverAManifestIsGiven(t *testing.T) {
	m := startDev(t)
	response, body := m.Send(http.MethodPost, "/api/v1/workflows/default", "application/json", `{"workflow": `+idleWorkflow+"}")
	require.Equal(t, http.StatusOK, response.Status, body)
	assert.Equal(t, []string{`299 - "spec.templates[0].Suspend: is read as \"suspend\""`, `299 - "` + idleWarning + `"`},
		response.Header.Values("Warning"))

	template := strings.NewReplacer(`"Workflow"`, `"WorkflowTemplate"`, `"generateName": "idle-"`, `"name": "idle"`).Replace(idleWorkflow)
	for _, c := range []struct{ command, manifest string }{
		{"lint", idleWorkflow}, {"migrate check", idleWorkflow}, {"submit", idleWorkflow},
		{"template create", template}, {"template update", template},
	} {
		output, code := m.try(c.manifest, strings.Fields(c.command+" -")...)
		assert.Zero(t, code, output)
		assert.Equal(t, 1, strings.Count(output, "Warning: "+caseWarning+"\n"), output)
		assert.Equal(t, 1, strings.Count(output, "Warning: "+idleWarning+"\n"), output)
	}
	assert.Contains(t, m.run("submit", "--from", "template/idle"), "Warning: "+idleWarning)
	output, _ := m.try("{kind: Workflow, metadata: {name: a}, spec: {workflowTemplateRef: {name: idle}}}", "lint", "-")
	assert.Equal(t, "- is valid\n  Warning: "+idleWarning+"\n", output)

	output, code := m.try(`{kind: CronWorkflow, metadata: {name: never}, spec: {schedules: ["0 0 31 2 *"],
		workflowSpec: {workflowTemplateRef: {name: idle}}}}`, "cron", "create", "-")
	assert.Zero(t, code, output)
	assert.Contains(t, output, `Warning: spec.schedules[0]: "0 0 31 2 *" names no day that exists`)
	assert.Contains(t, m.run("cron", "explain", "never"), "its schedules name no day that exists")
}

func TestWhatTheDefaultsBringIsNotRefusedByTheCLI(t *testing.T) {
	const defaults = "{spec: {arguments: {parameters: [{name: pause, value: '0'}]}}}"
	const workflow = `{kind: Workflow, metadata: {name: a}, spec: {entrypoint: a,
		templates: [{name: a, suspend: {duration: '{{workflow.parameters.pause}}'}}]}}`
	file := filepath.Join(t.TempDir(), "defaults.yaml")
	require.NoError(t, os.WriteFile(file, []byte(defaults), 0o600))
	m := startDev(t, "--workflow-defaults", file)
	for command, want := range map[string]int{"lint --offline -": 1, "lint -": 0, "submit --wait -": 0} {
		output, code := m.try(workflow, strings.Fields(command)...)
		assert.Equal(t, want, code, output)
	}
	config := `{kind: ConfigMap, metadata: {name: workflow-controller-configmap}, data: {workflowDefaults: "` + defaults + `"}}`
	output, code := m.try(workflow+"\n---\n"+config, "migrate", "check", "-")
	assert.Zero(t, code, output)
}

// The bridge writes through the same check as the server's other callers.
func TestLintMigrateCheckAndTheServerAgree(t *testing.T) {
	m := startDev(t)
	stored := func(kind, metadata, template string) string {
		return "{kind: " + kind + ", metadata: {" + metadata + "}, spec: {templates: [{name: a, " + template + "}]}}"
	}
	calling := func(name string) string {
		return "steps: [[{name: a, templateRef: {name: " + name + ", template: a}}]]"
	}
	const needy = "inputs: {parameters: [{name: a}]}, suspend: {}"
	type verdict struct{ refusals, warnings int }
	// The last manifest of each is the one that is judged.
	for name, c := range map[string]struct {
		manifests []string
		want      verdict
	}{
		"an export": {[]string{stored("WorkflowTemplate", "name: export, uid: a, finalizers: [a]", "suspend: {}")}, verdict{0, 1}},
		"an owner":  {[]string{stored("WorkflowTemplate", "name: owned, ownerReferences: [{apiVersion: v1, kind: Pod, name: a}]", "suspend: {}")}, verdict{1, 0}},
		"a list": {
			[]string{"{kind: List, items: [" + stored("WorkflowTemplate", "name: listed", "suspend: {}, daemon: true") + "]}"}, verdict{0, 1},
		},
		"one name in two namespaces": {[]string{
			stored("WorkflowTemplate", "name: twin, namespace: one", "suspend: {}"),
			stored("WorkflowTemplate", "name: twin, namespace: two", needy),
			stored("WorkflowTemplate", "name: caller, namespace: one", calling("twin")),
		}, verdict{}},
		"a cluster's template that calls a namespace's": {[]string{
			stored("WorkflowTemplate", "name: local", needy), stored("ClusterWorkflowTemplate", "name: shared", calling("local")),
		}, verdict{}},
		"a template that calls an invalid one": {[]string{
			stored("WorkflowTemplate", "name: broken", "suspend: {}, timeout: 1m"),
			stored("WorkflowTemplate", "name: victim", calling("broken")),
		}, verdict{1, 0}},
	} {
		var linted struct{ Faults, Warnings spec.Faults }
		file := strings.Join(c.manifests, "\n---\n")
		output, _ := m.try(file, "lint", "--offline", "-o", "json", "-")
		lines := strings.Split(strings.TrimSpace(output), "\n")
		require.NoError(t, json.Unmarshal([]byte(lines[len(lines)-1]), &linted), output)
		assert.Equal(t, c.want, verdict{len(linted.Faults), len(linted.Warnings)}, "lint of "+name)

		var report struct {
			Objects []struct {
				Unsupported, Warnings spec.Faults
				// Each of these cases' templates has one refusal to inherit, at most.
				Inherits []string
			}
		}
		output, _ = m.try(file, "migrate", "check", "-o", "json", "-")
		require.NoError(t, json.Unmarshal([]byte(output), &report), output)
		checked := report.Objects[len(report.Objects)-1]
		assert.Equal(t, c.want, verdict{len(checked.Unsupported) + len(checked.Inherits), len(checked.Warnings)}, "migrate check of "+name)

		var code int
		for _, manifest := range c.manifests {
			noun := "template"
			if strings.Contains(manifest, "ClusterWorkflowTemplate") {
				noun = "cluster-template"
			}
			output, code = m.try(manifest, noun, "create", "-")
		}
		assert.Equal(t, c.want, verdict{code, strings.Count(output, "Warning: ")}, "create of "+name)
	}
}
