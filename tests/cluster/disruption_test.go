//go:build cluster

package cluster

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/tests/harness"
)

// awaitServed waits until the kubelet serves a log that starts with the text, or no longer does.
func (f fixture) awaitServed(pod, text string, starts bool) {
	harness.Eventually(f.T, fmt.Sprintf("it is %t that the kubelet's log starts with %q", starts, text), func() bool {
		options := &corev1.PodLogOptions{Container: "main", LimitBytes: new(int64(len(text)))}
		log, err := f.kube.CoreV1().Pods(f.Namespace).GetLogs(pod, options).DoRaw(f.T.Context())
		return err == nil && (string(log) == text) == starts
	})
}

func TestADrainedStepKeepsItsLastWordsAndDoesNotSucceed(t *testing.T) {
	f := setUp(t)
	f.Apply(onePod("job", "", shell("trap 'sleep 3; echo checkpoint; exit 0' TERM; echo working; sleep 600 & wait")))
	f.Until(workflows, "job", harness.Has[events.PodRunning](1))
	f.awaitServed("job", "working", true)
	require.NoError(t, f.evict("job"))

	status, _ := f.Finish("job")
	assert.Equal(t, events.Error, status.Phase)
	assert.Contains(t, status.Message, "pod deleted: EvictionByEvictionAPI")
	history := f.Until(workflows, "job", harness.Has[events.LogSaved](1))
	assert.Empty(t, harness.Of[events.LogSaved](history)[0].Problem)
	harness.Eventually(t, "the pod has gone", func() bool { return len(f.pods("job")) == 0 })
	assert.Equal(t, []string{"working", "checkpoint"}, f.logs("job"))
}

func TestALogIsKeptAcrossRotation(t *testing.T) {
	f := setUp(t)
	// This is just over the kubelet's 10 MiB. It may rotate before the flood has ended, and so leave a few lines.
	const flood = "yes $(printf %01000d 0) | head -n 10200"
	f.Apply(onePod("job", "", shell("await() { until [ -e /tmp/$1 ]; do sleep 0.2; done; }; "+
		"echo ready; await flood; "+flood+"; echo the cause; await end; echo giving up; exit 1")))
	harness.Eventually(t, "the log is being followed", func() bool {
		saved, _ := exec.Command("psql", database+f.Namespace, "-Atc", "SELECT pod FROM saved_logs").Output()
		return len(saved) > 0
	})
	f.kubectl("", "exec", "job", "-c", "main", "--", "touch", "/tmp/flood")
	f.awaitServed("job", "ready", false)
	f.kubectl("", "exec", "job", "-c", "main", "--", "touch", "/tmp/end")

	history := f.Until(workflows, "job", harness.Has[events.LogSaved](1))
	assert.True(t, harness.Of[events.LogSaved](history)[0].Rotated)
	lines := f.logs("job")
	require.Greater(t, len(lines), 900)
	assert.Equal(t, "giving up", lines[len(lines)-1])
}

func TestALogThatGoesWithItsPodIsSaidToBeLost(t *testing.T) {
	f := setUp(t)
	f.Apply(onePod("job", "", shell("echo unheard; sleep 600")))
	f.Until(workflows, "job", harness.Has[events.PodRunning](1))
	f.Kill()
	f.deletePod("job", 0)
	f.Restart()

	f.Until(workflows, "job", harness.Has[events.LogSaved](1))
	const removed = "the pod or its container was removed before it could be read"
	assert.Contains(t, strings.Join(f.logs("job"), "\n"), removed)
	explanation, err := f.Explain(t.Context(), workflows, "job")
	require.NoError(t, err)
	require.Len(t, explanation.Warnings, 1)
	assert.Contains(t, explanation.Warnings[0].Warning, removed)
}

func TestAStepThatCannotReachWakelineSaysSoAndObeysAStop(t *testing.T) {
	f := setUp(t, "--callback-url", "http://127.0.0.1:1") // In a pod, that is the pod itself.
	f.Apply(onePod("job", "", shell("seq 5000 > /tmp/large")+", outputs: {parameters: [{name: large, valueFrom: {path: /tmp/large}}]}"))
	f.Until(workflows, "job", harness.Has[events.OutputsUndelivered](1))
	assert.Regexp(t, "cannot reach --callback-url: .*connection refused", f.explanation(workflows, "job"))

	response, _ := f.Send("PUT", f.Route(workflows, "job", "stop"), "application/json", "{}")
	require.Equal(t, 200, response.Status)
	status, history := f.Finish("job")
	assert.Equal(t, events.Failed, status.Phase)
	assert.Empty(t, harness.Of[events.PodLost](history))
}
