package spec

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/wakeline/wakeline/events"
)

func TestStrictModeRefusesByName(t *testing.T) {
	strict, err := NewStrict([]string{"entrypoint", "artifactGC.strategy", "nodeSelector.zone"})
	require.NoError(t, err)
	library := Library{{Kind: events.KindTemplate, Name: "t"}: {Arguments: Parameters{Parameters: []Parameter{{Name: "p"}, {Name: "data"}}}}}
	argument := func(fields string) string { return "arguments: {parameters: [{" + fields + "}]}" }
	for set, refused := range map[string]string{
		"entrypoint: e, priority: 1, ttlStrategy: {secondsAfterSuccess: 1}, nodeSelector: {zone: a}": "",
		argument("name: p, value: 'at {{workflow.scheduledTime}}{{workflow.name}}'"):                 "",
		argument("name: data, value: '{{=1}}'"):                                                      "",

		"podSpecPatch: x":                                     "spec.podSpecPatch",
		"serviceAccountName: x":                               "spec.serviceAccountName",
		"automountServiceAccountToken: false":                 "spec.automountServiceAccountToken",
		"securityContext: {}":                                 "spec.securityContext",
		"templates: [{name: x}]":                              "spec.templates",
		"hooks: {exit: {template: x}}":                        "spec.hooks",
		"nodeSelector: {zone: a, pool: b}":                    "spec.nodeSelector.pool",
		"artifactGC: {strategy: Never, podSpecPatch: x}":      "spec.artifactGC.podSpecPatch",
		"arguments: {parameters: [{name: image, value: x}]}":  "spec.arguments.parameters[0].name",
		argument("name: p, value: x, enum: [x]"):              "spec.arguments.parameters[0].enum",
		argument("name: p, valueFrom: {configMapKeyRef: {}}"): "spec.arguments.parameters[0].valueFrom",
		argument("name: p, value: '{{=1}}'"):                  "spec.arguments.parameters[0].value",
		argument("name: p, value: '{{{workflow.name}}}'"):     "spec.arguments.parameters[0].value",
	} {
		documents, err := ReadDocuments([]byte("{workflowTemplateRef: {name: t}, " + set + "}"))
		require.NoError(t, err)
		var submitted WorkflowSpec
		require.Empty(t, documents[0].Decode(&submitted), set)
		paths := ""
		for _, fault := range strict.Check(&submitted, field.NewPath("spec"), library, []string{"data"}) {
			paths += fault.Path
		}
		assert.Equal(t, refused, paths, set)
	}
	assert.ErrorContains(t, strict.Check(&WorkflowSpec{}, field.NewPath("spec"), nil, nil).Err(), "only stored templates run")
}

func TestTheAllowListNamesOnlyRealFields(t *testing.T) {
	_, err := NewStrict(append([]string{"arguments.artifacts.s3.key"}, strictDefaults...))
	require.NoError(t, err)
	for _, path := range []string{"", "entryPoint", "priority.x", "templates", "templates.container.image"} {
		_, err := NewStrict([]string{path})
		assert.Error(t, err, path)
	}
}
