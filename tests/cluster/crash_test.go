//go:build cluster

package cluster

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/tests/harness"
)

// Each step adds its own letter to those before it, and its pod is deleted as soon as it has ended.
const letters = `
kind: Workflow
metadata: {name: job}
spec:
  entrypoint: main
  hooks: {exit: {template: say, arguments: {parameters: [{name: text, value: "{{workflow.status}}"}]}}}
  podGC: {strategy: OnPodCompletion, deleteDelayDuration: 0s}
  templates:
  - name: main
    outputs: {parameters: [{name: all, valueFrom: {parameter: "{{tasks.f.outputs.result}}"}}]}
    dag:
      tasks:
      - {name: a, template: say, arguments: {parameters: [{name: text, value: a}]}}
      - {name: b, template: say, depends: a, arguments: {parameters: [{name: text, value: "{{tasks.a.outputs.result}}b"}]}}
      - {name: c, template: say, depends: a, arguments: {parameters: [{name: text, value: "{{tasks.a.outputs.result}}c"}]}}
      - {name: d, template: say, depends: b && c, arguments: {parameters: [{name: text, value: "{{tasks.b.outputs.result}}{{tasks.c.outputs.result}}d"}]}}
      - {name: e, template: say, depends: d, arguments: {parameters: [{name: text, value: "{{tasks.d.outputs.result}}e"}]}}
      - {name: f, template: say, depends: e, arguments: {parameters: [{name: text, value: "{{tasks.e.outputs.result}}f"}]}}
  - {name: say, inputs: {parameters: [{name: text}]}, container: {image: "busybox:1", command: [echo, "{{inputs.parameters.text}}"]}}`

func TestKillingWakelineAfterEveryCommitChangesNothing(t *testing.T) {
	f := setUp(t)
	created := f.countPodsUntil("end")
	f.Apply(letters)
	kills := 0
	for history := (harness.History{}); !harness.Finished(history); kills++ {
		known := len(history)
		history = f.Until(workflows, "job", func(h harness.History) bool { return len(h) > known })
		f.Kill()
		f.Restart()
	}
	t.Logf("killed %d times", kills)
	history := f.Until(workflows, "job", harness.Has[events.PodDeleted](7))
	assert.Equal(t, "abacdef", harness.Node(t, f.Status("job"), "job").Outputs.Parameters[0].Value)
	assert.Equal(t, "Succeeded", harness.Node(t, f.Status("job"), "job.onExit").Inputs.Parameters[0].Value)
	assert.Len(t, harness.Of[events.PodCreated](history), 7)

	f.kubectl("", "run", "end", "--image=busybox:1", "--restart=Never")
	assert.Equal(t, 7, <-created, "the API server saw one pod for each step")
}

// countPodsUntil gives, once a pod of that name is created, how many were before it.
func (f fixture) countPodsUntil(last string) <-chan int {
	changes, err := f.kube.CoreV1().Pods(f.Namespace).Watch(f.T.Context(), metav1.ListOptions{ResourceVersion: "0"})
	require.NoError(f.T, err)
	total := make(chan int, 1)
	go func() {
		defer changes.Stop()
		created := 0
		for change := range changes.ResultChan() {
			if pod, isPod := change.Object.(*corev1.Pod); isPod && pod.Name == last {
				break
			} else if change.Type == watch.Added {
				created++
			}
		}
		total <- created
	}()
	return total
}

func TestOutputsOfAnySizeOutlastAnOutage(t *testing.T) {
	f := setUp(t)
	const size = 1 << 20
	f.Apply(fmt.Sprintf(`
kind: Workflow
metadata: {name: job}
spec:
  entrypoint: main
  templates:
  - name: main
    steps:
    - - {name: small, template: make, arguments: {parameters: [{name: size, value: 3}]}}
      - {name: large, template: make, arguments: {parameters: [{name: size, value: %d}]}}
    - - {name: count, template: count, arguments: {parameters: [{name: text, value: "{{steps.large.outputs.parameters.out}}"}]}}
  - name: make
    inputs: {parameters: [{name: size}]}
    outputs: {parameters: [{name: out, valueFrom: {path: /tmp/out}}]}
    %s
  - name: count
    inputs: {parameters: [{name: text}]}
    script: {image: "python:3", command: [python3], source: "assert len('{{inputs.parameters.text}}') == %[1]d"}`,
		size, shell(awaitsGo+"; head -c {{inputs.parameters.size}} /dev/zero | tr '\\0' x >/tmp/out")))
	created := harness.Of[events.PodCreated](f.Until(workflows, "job", harness.Has[events.PodRunning](2)))
	f.Kill()
	for _, each := range created {
		f.letGo(each.Pod)
	}
	harness.Eventually(t, "one step has ended, and the other is trying to upload", func() bool {
		ended, uploading := 0, false
		for _, pod := range f.pods("job") {
			log, _ := f.kube.CoreV1().Pods(f.Namespace).GetLogs(pod.Name, &corev1.PodLogOptions{Container: "main"}).DoRaw(t.Context())
			uploading = uploading || strings.Contains(string(log), "cannot be delivered yet")
			if pod.Status.Phase == corev1.PodSucceeded {
				ended++
			}
		}
		return ended == len(created)-1 && uploading
	})
	f.Restart()
	status, history := f.Finish("job")
	require.Equal(t, events.Succeeded, status.Phase)
	assert.Equal(t, "xxx", harness.Node(t, status, "small").Outputs.Parameters[0].Value)
	assert.Len(t, harness.Of[events.OutputsReceived](history), 1)
}
