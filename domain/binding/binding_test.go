package binding

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wakeline/wakeline/domain/spec"
)

func read(t *testing.T, body string) (*spec.WorkflowEventBinding, spec.Faults) {
	documents, err := spec.ReadDocuments([]byte("{metadata: {name: b}, spec: {" + body + "}}"))
	require.NoError(t, err)
	var manifest spec.WorkflowEventBinding
	faults := documents[0].Decode(&manifest)
	return &manifest, faults.With(spec.ValidateBinding(&manifest))
}

func submitting(from string) string {
	return "event: {selector: 'true'}, submit: {workflowTemplateRef: {name: t}, arguments: {parameters: [{name: p, valueFrom: {" + from + "}}]}}"
}

func TestArguments(t *testing.T) {
	headers := map[string][]string{"X-Event-Key": {"push"}, "Authorization": {"a"}, "X-Api-Key": {"a"}, "X-Gitlab-Token": {"a"}, "X-Hub-Signature-256": {"a"}}
	event, err := ReadEvent("ns", "d", headers, []byte(`{"id": 9007199254740993, "huge": 123456789012345678901, "half": 0.5, "text": "a\"b", "list": [1, {"b": null}]}`))
	require.NoError(t, err)
	for _, test := range [][2]string{
		{`event: 'sprig.set(payload, "text", "changed").text'`, "changed"},
		{"event: payload.text", `a"b`},
		{"event: payload.id", "9007199254740993"},
		{"event: payload.huge", "123456789012345678901"},
		{"event: payload.half * 3", "1.5"},
		{"event: payload.list", `[1,{"b":null}]`},
		{"event: payload.missing", "null"},
		{"event: payload.missing.deeper, default: none", "none"},
		{"event: metadata", `{"x-event-key":["push"]}`},
		{`event: 'metadata["x-event-key"] == ["push"]'`, "true"},
		{"event: namespace + discriminator", "nsd"},
	} {
		manifest, faults := read(t, submitting(test[0]))
		require.Empty(t, faults)
		workflow, err := Workflow(manifest, event, time.Time{}, "")
		require.NoError(t, err, test[0])
		assert.Equal(t, test[1], *workflow.Spec.Arguments.Parameters[0].Value, test[0])
	}
}

func TestFaultsOfABinding(t *testing.T) {
	const submit = "event: {selector: 'true'}, submit: {workflowTemplateRef: {name: t}, "
	for body, want := range map[string]string{
		"":                                  "spec.event.selector: is required",
		"event: {selector: 'payload ==' }":  "spec.event.selector: unexpected token",
		"event: {selector: paylaod.a == 1}": `an event has no "paylaod"`,
		`event: {selector: 'metadata["X-Kind"] == []'}`:  `metadata has no "X-Kind"`,
		`event: {selector: 'metadata["x-token"] == []'}`: `metadata has no "x-token"`,
		"event: {selector: 'true'}, submit: {}":          "spec.submit.workflowTemplateRef.name",
		submit + "metadata: {labels: {team: data}}}":     "text needs quotes of its own",
		submit + "metadata: {namespace: other}}":         "spec.submit.metadata.namespace: does nothing",
		submit + "arguments: {artifacts: [{name: a}]}}":  "spec.submit.arguments.artifacts: does nothing",
		submit + "arguments: {parameters: [{name: a}]}}": "needs either value or valueFrom.event",
		submitting("event: payload, path: /a"):           "reads only event and default",
	} {
		_, faults := read(t, body)
		assert.Contains(t, faults.Error(), want, body)
	}
}

func TestAnExpressionThatGoesWrongIsAFault(t *testing.T) {
	event, err := ReadEvent("ns", "", nil, []byte(`{"id": 1}`))
	require.NoError(t, err)
	for body, want := range map[string]string{
		"event: {selector: payload.id}":                                                                     "spec.event.selector: it gave 1, not true or false",
		`event: {selector: 'sprig.set(payload, "a", payload)'}`:                                             "spec.event.selector: ",
		submitting("event: payload.no.such"):                                                                "spec.submit.arguments.parameters[p]: ",
		submitting(`event: 'sprig.set(payload, "a", payload)'`):                                             "spec.submit.arguments.parameters[p]: ",
		"event: {selector: 'true'}, submit: {workflowTemplateRef: {name: t}, metadata: {name: payload.id}}": "spec.submit.metadata.name: it does not give text",
	} {
		manifest, _ := read(t, body)
		workflow, err := Workflow(manifest, event, time.Time{}, "")
		assert.Nil(t, workflow, body)
		assert.ErrorContains(t, err, want, body)
	}
}
