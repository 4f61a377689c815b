package spec_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wakeline/wakeline/domain/spec"
)

func TestApprovalRulesThatWouldGuardNothingAreRefused(t *testing.T) {
	const groups = "{wakeline.io/approval-groups: sre}"
	for template, refusal := range map[string]string{
		"suspend: {}, metadata: {annotations: " + groups + "}":                                     "",
		"suspend: {}, metadata: {annotations: {wakeline.io/approval-needs-reason: true}}":          "",
		"suspend: {duration: 1h}, metadata: {annotations: " + groups + "}":                         "suspend.duration: would let the step pass",
		"suspend: {}, metadata: {labels: " + groups + "}":                                          "does nothing here",
		"suspend: {}, annotations: " + groups:                                                      "does nothing here",
		"steps: [[]], metadata: {annotations: " + groups + "}":                                     "does nothing here",
		"container: {image: a}, metadata: {annotations: " + groups + "}":                           "does nothing here",
		"suspend: {}, metadata: {annotations: {wakeline.io/approvers: sre}}":                       "is not one of wakeline.io/approval-groups",
		"suspend: {}, metadata: {annotations: {wakeline.io/approval-groups: 'sre,'}}":              "must name 1 to 20 groups",
		"suspend: {}, metadata: {annotations: {wakeline.io/approval-groups: '{{workflow.name}}'}}": "takes no tag",
		"suspend: {}, metadata: {annotations: {wakeline.io/approval-not-submitter: maybe}}":        "is not one of true, false",

		"suspend: {}, memoize: {key: k, cache: {configMap: {name: c}}}, metadata: {annotations: " + groups + "}": "another run's approval",
	} {
		documents, err := spec.ReadDocuments(fmt.Appendf(nil, "{metadata: {name: w}, spec: {entrypoint: a, templates: [{name: a, %s}]}}", template))
		require.NoError(t, err)
		var manifest spec.Workflow
		require.NoError(t, documents[0].Decode(&manifest).Err())
		faults := spec.ValidateWorkflow(&manifest, nil)
		if refusal == "" {
			assert.Empty(t, faults, template)
		} else {
			assert.ErrorContains(t, faults.Err(), refusal, template)
		}
	}
}
