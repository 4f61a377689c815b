package fromargo

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wakeline/wakeline/domain/spec"
)

func TestEachDifferenceIsFoundWhereItAppliesAndIsInTheManual(t *testing.T) {
	inTemplate := func(text string) string { return "{spec: {templates: [" + text + "]}}" }
	inCron := func(text string) string { return "{kind: CronWorkflow, spec: {schedules: ['@daily'], " + text + "}}" }
	inInput := func(text string) string { return inTemplate("{inputs: {artifacts: [" + text + "]}}") }
	cases := map[string]string{
		"backoff":        inTemplate("{retryStrategy: {backoff: {duration: 1m}}}, {retryStrategy: {limit: 1, backoff: {duration: 1m}}}"),
		"anti-affinity":  "{spec: {retryStrategy: {affinity: {nodeAntiAffinity: {}}}}}",
		"budget":         "{spec: {podDisruptionBudget: {minAvailable: 1}}}",
		"unquoted":       "{spec: {arguments: {parameters: [{value: 1.10}, {value: '1.10'}, {value: 1.5}, {value: true}, {value: not}, {value: }]}}}",
		"jsonpath":       inTemplate(`{dag: {tasks: [{when: "{{=jsonpath(a, '$[?(@.b)]')}}"}]}}`),
		"late-tick":      inCron("timezone: UTC"),
		"time-zone":      inCron("startingDeadlineSeconds: 0"),
		"foreign-lock":   "{spec: {synchronization: {mutexes: [{namespace: other}, {namespace: ours}, {name: a}]}}}",
		"cache":          inTemplate("{steps: [[{inline: {memoize: {key: a}}}]]}"),
		"daemon":         inTemplate("{daemon: true, container: {}}"),
		"own-bucket":     inInput("{s3: {bucket: b, key: k}}, {s3: {key: k}}"),
		"artifact-gc":    inTemplate("{outputs: {artifacts: [{artifactGC: {strategy: OnWorkflowDeletion}}, {artifactGC: {strategy: Never}}]}}"),
		"s3-credentials": inInput("{s3: {endpoint: e, useSDKCreds: true}}"),
		"git-branch":     inInput("{git: {branch: b}}, {git: {branch: b, singleBranch: true}}"),
		"action-pod":     inTemplate("{http: {url: u}}"),
		"plugin":         inTemplate("{plugin: {a: {}}}"),
		"owner":          inTemplate("{resource: {setOwnerReference: true}}"),
		"output-default": inTemplate("{resource: {}, outputs: {parameters: [{valueFrom: {default: a}}]}}"),
		"set-retries":    inTemplate("{containerSet: {retryStrategy: {retries: 2}}}"),
		"helper-patch":   inTemplate("{container: {}, podSpecPatch: 'containers: [{name: wait}]'}, {container: {}, podSpecPatch: 'name: init-db'}"),
		"argo-object":    inTemplate("{resource: {manifest: 'kind: Workflow'}}, {resource: {manifest: 'kind: Job'}}"),
		"stored-limit":   "{spec: {synchronization: {semaphores: [{database: {key: a}}, {configMapKeyRef: {key: a}}]}}}",
		"milliseconds":   inTemplate("{script: {source: '{{workflow.creationTimestamp.L}} {{workflow.creationTimestamp.S}}'}}"),
		"event-header":   `{kind: WorkflowEventBinding, spec: {event: {selector: 'metadata["x-api-token"] == ["a"]'}}}`,
		"pod-label":      "{spec: {podGC: {labelSelector: {matchLabels: {workflows.argoproj.io/completed: 'true'}}}}}",
	}
	manual, err := os.ReadFile("../docs/migration.md")
	require.NoError(t, err)
	for rule := range rules {
		documents, err := spec.ReadDocuments([]byte(cases[rule]))
		require.NoError(t, err, rule)
		require.Len(t, documents, 1, rule)
		manifest := map[string]any{"": &spec.Workflow{}, "CronWorkflow": &spec.CronWorkflow{}, "WorkflowEventBinding": &spec.WorkflowEventBinding{}}[documents[0].Kind()]
		require.Empty(t, documents[0].Decode(manifest), rule)
		found := append(Differences(manifest, "ours"), Unquoted([]byte(cases[rule]))[0]...)
		if assert.Len(t, found, 1, rule) {
			assert.Equal(t, rule, found[0].Rule)
			assert.Regexp(t, `^spec\.`, found[0].Path)
		}
		assert.Contains(t, string(manual), "`"+rule+"`")
	}
}
