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

func TestACheckGivesEachFindingOnce(t *testing.T) {
	documents := []string{
		`{kind: WorkflowTemplate, metadata: {name: lib}, spec: {templates: [{name: a, suspnd: {}}, {name: b, suspnd: {}}]}}`,
		`{kind: ConfigMap, metadata: {name: workflow-controller-configmap}, data: {
			workflowDefaults: "{spec: {podDisruptionBudget: {minAvailable: 50%}}}"}}`,
	}
	for i := range 3 {
		documents = append(documents,
			fmt.Sprintf(`{kind: Workflow, metadata: {name: w%d}, spec: {entrypoint: a, workflowTemplateRef: {name: lib}}}`, i),
			fmt.Sprintf(`{kind: Workflow, metadata: {name: r%d, generateName: r, uid: u%[1]d}, status: {phase: Succeeded},
				spec: {entrypoint: a, synchronization: {mutex: {name: m}}, templates: [{name: a, suspend: {}}]}}`, i))
	}
	files := &fromargo.Files{
		Paths: []string{"-", "-"}, Stdin: strings.NewReader(strings.Join(documents, "\n---\n")),
		NamespaceOf: func(*spec.Header) string { return "team" },
	}
	report, err := fromargo.Check(t.Context(), files, "", 10)
	require.NoError(t, err)

	var lines []string
	for _, o := range report.Objects {
		lines = append(lines, fmt.Sprint(o.Name, " ", o.Verdict, " ", len(o.Unsupported), len(o.Differences), len(o.Warnings), o.Inherits, o.SameAs != nil))
	}
	const both, defaults = "[WorkflowTemplate lib workflowDefaults]", "[workflowDefaults]"
	assert.Equal(t, []string{
		"lib unsupported 2 0 0 [] false",
		"w0 unsupported 0 0 0 " + both + " false", "w1 unsupported 0 0 0 " + both + " false", "w2 unsupported 0 0 0 " + both + " false",
		"r0 differs 0 0 1 " + defaults + " false", "r1 differs 0 0 0 " + defaults + " true", "r2 differs 0 0 0 " + defaults + " true",
	}, lines)
	assert.Len(t, report.Defaults, 1)

	lines = nil
	for _, cause := range report.Causes {
		subject, _, _ := strings.Cut(cause.Cause, ":")
		lines = append(lines, fmt.Sprint(cause.Gravity, " ", subject, " ", cause.Findings, cause.Objects))
	}
	assert.Equal(t, []string{"unsupported suspnd 2 4", "differs budget 1 6", "warning mutex 1 3"}, lines)
}
