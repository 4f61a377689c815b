//go:build cluster

package cluster

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/tests/harness"
)

func TestNoBackoffFollowsTheLastAttempt(t *testing.T) {
	f := setUpAlone(t)
	f.Apply(`{kind: ClusterWorkflowTemplate, metadata: {name: shared}, spec: {templates: [
		{name: apply, retryStrategy: {limit: 2, backoff: {duration: 3s, factor: 2}}, ` + shell("exit 1") + `}]}}`)
	f.Apply(onePod("job", "", "steps: [[{name: apply, templateRef: {name: shared, template: apply, clusterScope: true}}]]"))

	f.Until(workflows, "job", harness.Has[events.RetryScheduled](2))
	assert.Contains(t, f.explanation(workflows, "job"), "attempt 3 starts")
	f.Kill()
	f.Restart()
	restartedAt := time.Now()

	status, history := f.Finish("job")
	assert.Equal(t, "No more retries left", harness.Node(t, status, "apply").Message)
	assert.Equal(t, []string{"RetryScheduled", "BackoffElapsed", "RetryScheduled", "BackoffElapsed", "RetriesExhausted", "WorkflowFailed"},
		history.Names("RetryScheduled", "BackoffElapsed", "RetriesExhausted", "WorkflowFailed"))
	failedAt, elapsedAt := harness.TimesOf[events.NodeFailed](history), harness.TimesOf[events.BackoffElapsed](history)
	assert.Equal(t, failedAt[2], harness.TimesOf[events.WorkflowFailed](history)[0], "the workflow fails with its last attempt")
	dueAt := failedAt[1].Add(6 * time.Second)
	assert.WithinRange(t, elapsedAt[1], dueAt, dueAt.Add(max(0, restartedAt.Sub(dueAt))+time.Second), "the restart neither reset nor skipped it")
}

const growingStep = `
kind: Workflow
metadata: {name: %s}
spec:
  entrypoint: main
  templates:
  - name: main
    steps:
    - - {name: unit, template: unit}
    - - name: grow
        template: grow
        arguments: {parameters: [{name: n, value: "25"}, {name: unit, value: "%s"}]}
  - {name: unit, container: {image: "busybox:1", command: [echo, Megs]}}
  - name: grow
    inputs: {parameters: [{name: n}, {name: unit}]}
    retryStrategy: {limit: 4, retryPolicy: Always}
    podSpecPatch: |
      containers:
      - name: main
        resources:
          limits:
            memory: "{{=(sprig.int(retries)+1)*sprig.int(inputs.parameters.n)}}{{inputs.parameters.unit}}"
    container: {image: "python:3", command: [python3, -c, "b'x' * (55 << 20)"]}`

func TestMemoryGrowsUntilTheStepIsNoLongerKilled(t *testing.T) {
	f := setUp(t)
	f.Apply(fmt.Sprintf(growingStep, "job", "Mi"))
	status, history := f.Finish("job")
	require.Equal(t, events.Succeeded, status.Phase)
	var limits []string
	for _, created := range harness.Of[events.PodCreated](history)[1:] {
		pod, err := f.kube.CoreV1().Pods(f.Namespace).Get(t.Context(), created.Pod, metav1.GetOptions{})
		require.NoError(t, err)
		limits = append(limits, pod.Spec.Containers[0].Resources.Limits.Memory().String())
	}
	assert.Equal(t, []string{"25Mi", "50Mi", "75Mi"}, limits)
	for _, failed := range harness.Of[events.NodeFailed](history) {
		// The runtime can miss the kernel's notice, and then calls the kill an Error.
		assert.Regexp(t, `^main: (OOMKilled|Error) \(exit code 137\)`, failed.Message)
	}
}

func TestAPatchThatCannotWorkFailsOnce(t *testing.T) {
	f := setUp(t)
	said := []string{"containers[0].resources.limits[memory]", `"25Megs"`, `{{inputs.parameters.unit}} gave "Megs"`, `sprig.int(inputs.parameters.n)}} gave "25"`}
	_, atSubmit := f.TryApply(fmt.Sprintf(growingStep, "known", "Megs"))

	f.Apply(fmt.Sprintf(growingStep, "job", "{{steps.unit.outputs.result}}"))
	status, history := f.Finish("job")
	for _, part := range said {
		require.ErrorContains(t, atSubmit, part)
		assert.Contains(t, harness.Node(t, status, "grow").Message, part)
	}
	assert.Empty(t, harness.Of[events.RetryScheduled](history))
	assert.Equal(t, 1, harness.Of[events.RetriesExhausted](history)[0].Attempts)

	f.Apply(strings.Replace(fmt.Sprintf(growingStep, "negative", "Mi"), `"25"`, `"-25"`, 1))
	status, history = f.Finish("negative")
	assert.Regexp(t, `limits\[memory\]: Invalid value: "-25Mi".*sprig.int\(inputs.parameters.n\)}} gave "-25"`, harness.Node(t, status, "grow").Message)
	assert.Empty(t, harness.Of[events.RetryScheduled](history), "only Kubernetes can tell, and it is asked once")
}

func TestAntiAffinityKeepsARetryOffTheFailedNode(t *testing.T) {
	f := setUp(t)
	f.Apply(onePod("job", "", "retryStrategy: {limit: 1, affinity: {nodeAntiAffinity: {}}}, "+shell("exit 1")))
	waiting := harness.Of[events.PodWaiting](f.Until(workflows, "job", harness.Has[events.PodWaiting](1)))[0]
	assert.Equal(t, "job(1)", waiting.Node)
	assert.Contains(t, waiting.Reason, "Unschedulable", "the cluster has no other node")
}
