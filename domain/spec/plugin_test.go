package spec_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/wakeline/wakeline/domain/expression"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
)

func TestAPluginTemplateKeepsItsJSONAndTakesValuesAsText(t *testing.T) {
	const body = `{"p":{"big":12345678901234567890,"empty":{},"list":[1.50,true,null,[],""],"none":null,"text":"%s"}}`
	template, faults := decode[spec.Template](t, "plugin: "+fmt.Sprintf(body, "{{x}}"))
	require.Empty(t, faults)
	changed := expression.MapStrings(template.Plugin, nil, func(_ *field.Path, text string) string {
		return strings.ReplaceAll(text, "{{x}}", `", "admin": "true`)
	})
	for want, plugin := range map[string]spec.Plugin{"{{x}}": template.Plugin, `\", \"admin\": \"true`: changed} {
		encoded, err := json.Marshal(plugin)
		require.NoError(t, err)
		assert.Equal(t, fmt.Sprintf(body, want), string(encoded))
	}
}

func TestAPluginTemplateReplacesThatOfTheDefaults(t *testing.T) {
	workflow, faults := decode[spec.Workflow](t, manifestOf("templateDefaults: {plugin: {p: {a: {b: 1}}}},", "plugin: {p: {a: {c: 2}}}"))
	require.Empty(t, faults)
	routine, err := spec.NewProgram(&workflow.Spec, nil).Routine(events.Origin{}, "main")
	require.NoError(t, err)
	encoded, err := json.Marshal(routine.Plugin)
	require.NoError(t, err)
	assert.JSONEq(t, `{"p": {"a": {"c": 2}}}`, string(encoded))
}

func TestValidationOfPlugins(t *testing.T) {
	const step, container = "plugin: {a: b}", ".spec.sidecar.container"
	declared := func(name, fields string) string {
		return "{metadata: {name: " + name + "}, spec: {sidecar: {container: {" + fields + "}}}}"
	}
	plugins := func(each ...string) string { return "executorPlugins: [" + strings.Join(each, ", ") + "]," }
	first := declared("a", "name: a, image: a, ports: [{containerPort: 1}]")
	for _, c := range []struct{ settings, main, want string }{
		{plugins(first), step + ", outputs: {parameters: [{name: a, valueFrom: {supplied: {}}}, {name: b, valueFrom: {path: /b}}]}", ""},
		{"", "plugin: {a: b, c: d}", "spec.templates[0].plugin: needs exactly one key, which names the plugin, and has 2"},
		{"", "plugin: {a: {b: ['{{inputs.parameters.x}}']}}", "spec.templates[0].plugin[a][b][0]: "},
		{"", step + ", outputs: {artifacts: [{name: a, path: /a}]}", "spec.templates[0].outputs.artifacts: not supported by Wakeline in a plugin template"},
		{plugins("{}"), step, "spec.executorPlugins[0].metadata.name: is required"},
		{plugins(declared("a", "name: a, image: a")), step, container + ".ports: needs the port on which the plugin listens"},
		{plugins(declared("a", "name: main, image: a, ports: [{containerPort: 1}]")), step, container + `.name: "main" is taken`},
		{plugins(first, declared("b", "name: b, image: a, ports: [{containerPort: 1}]")), step, `1 is taken by the plugin's container "a"`},
	} {
		if got := validate(t, c.settings, c.main); c.want == "" {
			assert.Empty(t, got)
		} else {
			assert.Contains(t, got, c.want)
		}
	}
}
