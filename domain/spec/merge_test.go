package spec_test

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
)

func specOf(t *testing.T, text string) *spec.WorkflowSpec {
	t.Helper()
	read, faults := decode[spec.WorkflowSpec](t, text)
	require.Empty(t, faults)
	return read
}

func asJSON(t *testing.T, value any) string {
	encoded, err := json.Marshal(value)
	require.NoError(t, err)
	return string(encoded)
}

var storedT = events.Origin{Kind: events.KindTemplate, Name: "t"}

func TestAWorkflowsOwnSpecWinsOverItsTemplates(t *testing.T) {
	stored, _ := decode[spec.WorkflowSpec](t, `{entrypoint: a, nodeSelector: {x: "1", y: "1"}, arguments: {parameters: [{name: p, value: old}, {name: q, value: old}]}}`)
	own, _ := decode[spec.WorkflowSpec](t, `{workflowTemplateRef: {name: t}, nodeSelector: {y: "2"}, arguments: {parameters: [{name: q, valueFrom: {configMapKeyRef: {name: c, key: k}}}]}}`)
	merged, err := own.Merged(spec.Library{own.WorkflowTemplateRef.Origin(): stored})
	require.NoError(t, err)
	assert.Equal(t, "a", merged.Entrypoint)
	assert.Equal(t, map[string]string{"x": "1", "y": "2"}, merged.NodeSelector)
	assert.Equal(t, "old", *merged.Arguments.Find("p").Value)
	assert.Nil(t, merged.Arguments.Find("q").Value)
}

func TestDefaultsLieUnderEverything(t *testing.T) {
	library := spec.Library{
		spec.Defaults: specOf(t, `{serviceAccountName: d, parallelism: 1, suspend: true, onExit: tidy, templates: [{name: tidy}],
			hooks: {a: {template: d, expression: d}, b: {template: d}}, podMetadata: {labels: {d: d}}}`),
		storedT: specOf(t, `{parallelism: 2, suspend: true, templates: [{name: main, steps: [[{name: a, withItems: [3.10, {a: null}]}]]}], arguments: {artifacts: [
			{name: moved, s3: {endpoint: old, accessKeySecret: {name: a, key: a}}}, {name: keyed, s3: {endpoint: old, key: old}}]}}`),
	}
	before := asJSON(t, []any{library[spec.Defaults], library[storedT]})
	merged, err := specOf(t, `{workflowTemplateRef: {name: t}, hooks: {exit: {template: own}, a: {templateRef: {name: x, template: y}}},
		podMetadata: {labels: {own: own}}, arguments: {artifacts: [{name: moved, s3: {endpoint: new}}, {name: keyed, s3: {key: new}}]}}`).Merged(library)
	require.NoError(t, err)
	assert.Equal(t, asJSON(t, specOf(t, `{workflowTemplateRef: {name: t}, serviceAccountName: d, parallelism: 2, podMetadata: {labels: {d: d, own: own}},
		hooks: {exit: {template: own}, a: {templateRef: {name: x, template: y}}, b: {template: d}},
		templates: [{name: main, steps: [[{name: a, withItems: [3.10, {a: null}]}]]}, {name: tidy}],
		arguments: {artifacts: [{name: moved, s3: {endpoint: new}}, {name: keyed, s3: {endpoint: old, key: new}}]}}`)), asJSON(t, merged))
	assert.Equal(t, before, asJSON(t, []any{library[spec.Defaults], library[storedT]}))
}

func TestDefaultsArePinnedAndValidatedWithAPlainWorkflow(t *testing.T) {
	workflow, _ := decode[spec.Workflow](t, `{metadata: {name: a}, spec: {entrypoint: main, templates: [{name: main, container: {}}]}}`)
	known := spec.Library{spec.Defaults: specOf(t, `{templateDefaults: {container: {image: a}}, hooks: {exit: {templateRef: {name: t, template: x}}}}`)}
	pins, err := spec.Pin(&workflow.Spec, known, func(origin events.Origin) (*events.PinnedTemplate, error) {
		return &events.PinnedTemplate{Kind: origin.Kind, Name: origin.Name, Spec: []byte(`{"templates": [{"name": "x", "suspend": {}}]}`)}, nil
	})
	require.NoError(t, err)
	assert.NotNil(t, pins.Library[storedT])
	assert.Empty(t, spec.ValidateWorkflow(workflow, pins.Library))
	assert.NotEmpty(t, spec.ValidateWorkflow(workflow, nil))
}

func TestTemplateDefaultsGoOnlyWhereTheyFit(t *testing.T) {
	program := spec.NewProgram(specOf(t, `{templateDefaults: {timeout: 1m, sidecars: [{name: s}], suspend: {duration: 1s}, http: {method: PUT}, nodeSelector: {a: b}},
		templates: [{name: wait, suspend: {}}, {name: call, http: {url: u}}, {name: run, container: {}},
			{name: order, dag: {tasks: [{name: a, withItems: [3.10]}]}}]}`), nil)
	for name, want := range map[string]string{
		"wait":  `suspend: {duration: 1s}`,
		"call":  `http: {url: u, method: PUT}, timeout: 1m, nodeSelector: {a: b}`,
		"run":   `container: {}, timeout: 1m, sidecars: [{name: s}], nodeSelector: {a: b}`,
		"order": `dag: {tasks: [{name: a, withItems: [3.10]}]}, nodeSelector: {a: b}`,
	} {
		routine, err := program.Routine(events.Origin{}, name)
		require.NoError(t, err)
		template, _ := decode[spec.Template](t, "{name: "+name+", "+want+"}")
		assert.Equal(t, asJSON(t, template), asJSON(t, routine.Template))
	}
}

func TestASubmitterCanGiveAnArtifactAnotherKey(t *testing.T) {
	const arguments = `{arguments: {artifacts: [{name: a, s3: {bucket: b, key: old}}, {name: text, raw: {data: x}}]}}`
	submit := func(workflow *spec.Workflow, option string) (*spec.WorkflowSpec, error) {
		if err := (spec.SubmitOptions{Artifacts: []string{option}}).Apply(workflow); err != nil {
			return nil, err
		}
		return workflow.Spec.Merged(spec.Library{storedT: specOf(t, arguments)})
	}
	for _, fresh := range []func() *spec.Workflow{
		func() *spec.Workflow { return spec.FromTemplate(storedT) },
		func() *spec.Workflow { return &spec.Workflow{Spec: *specOf(t, arguments)} },
	} {
		merged, err := submit(fresh(), "a=new=1")
		require.NoError(t, err)
		assert.Equal(t, &events.S3{S3Bucket: events.S3Bucket{Bucket: "b"}, Key: "new=1"}, merged.Arguments.FindArtifact("a").S3)
		for option, want := range map[string]string{"b=new": `no artifact "b"`, "a=": "needs a key", "text=new": "key"} {
			_, err = submit(fresh(), option)
			require.ErrorContains(t, err, want)
		}
	}
	merged, err := submit(&spec.Workflow{Spec: *specOf(t, `{arguments: {artifacts: [{name: a, http: {url: "https://host/old?v=1"}}]}}`)}, "a=new/a b?")
	require.NoError(t, err)
	assert.Equal(t, "https://host/new/a%20b%3F?v=1", merged.Arguments.FindArtifact("a").HTTP.URL)
}
