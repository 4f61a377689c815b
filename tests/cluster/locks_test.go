//go:build cluster

package cluster

import (
	"fmt"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/tests/harness"
)

// replica starts another Wakeline on the fixture's database.
func (f fixture) replica(arguments ...string) *harness.Server {
	port := harness.FreePort(f.T)
	return harness.Start(f.T, port, f.Namespace, append([]string{
		"serve", "--database-url", database + f.Namespace, "--kubeconfig", os.Getenv("KUBECONFIG"), "--listen", fmt.Sprint("127.0.0.1:", port),
	}, arguments...)...)
}

// gate is a workflow that does nothing but wait for a user.
func gate(name, settings string) string { return onePod(name, settings, "suspend: {}") }

func (f fixture) resume(name string) {
	_, err := f.Act(f.T.Context(), workflows, name, "resume")
	require.NoError(f.T, err)
}

func TestAMutexServesByPriorityAcrossReplicasAndAKill(t *testing.T) {
	f := setUpAlone(t)
	other := f.replica()
	const mutex = "synchronization: {mutexes: [{name: deploy}]},"
	f.Apply(gate("first", mutex))
	f.Until(workflows, "first", harness.Has[events.NodeStarted](1))
	other.Apply(onePod("old", mutex, shell("sleep 1")))
	f.Apply(onePod("deleted", mutex+"priority: 9,", shell("true")))
	f.Apply(onePod("young", mutex, shell("sleep 1")))
	other.Apply(onePod("urgent", mutex+"priority: 5,", shell("sleep 1")))
	for _, name := range []string{"old", "deleted", "young", "urgent"} {
		f.Until(workflows, name, harness.Has[events.LockAwaited](1))
	}
	assert.Contains(t, f.explanation(workflows, "young"), "in place 4 of 4; its limit is 1, and it is held by first")
	assert.Equal(t, events.Pending, f.Status("young").Phase)

	require.NoError(t, other.Delete(t.Context(), workflows, "deleted"))
	f.resume("first")
	f.Kill()
	other.Kill()
	f.Restart()
	other.Restart()
	var turns []time.Time
	for _, name := range []string{"urgent", "old", "young"} {
		status, history := f.Finish(name)
		assert.Equal(t, events.Succeeded, status.Phase)
		turns = append(turns, harness.TimesOf[events.LockAcquired](history)[0], harness.TimesOf[events.NodeSucceeded](history)[0])
	}
	assert.True(t, slices.IsSortedFunc(turns, time.Time.Compare), "each starts after the last has ended: %v", turns)
}

func TestASemaphoreFollowsItsConfigMap(t *testing.T) {
	f := setUp(t)
	const semaphore = "synchronization: {semaphores: [{configMapKeyRef: {name: limits, key: jobs}}]},"
	f.Apply(gate("early", semaphore))
	status, _ := f.Finish("early")
	assert.Equal(t, events.Error, status.Phase)
	assert.Contains(t, status.Message, `there is no ConfigMap "limits"`)

	f.kubectl("", "create", "configmap", "limits", "--from-literal", "jobs=1")
	f.Apply(gate("a", semaphore))
	f.Until(workflows, "a", harness.Has[events.LockAcquired](1))
	f.Apply(gate("b", semaphore))
	assert.Empty(t, harness.Of[events.LockAcquired](f.Until(workflows, "b", harness.Has[events.LockAwaited](1))))
	f.kubectl("", "patch", "configmap", "limits", "--patch", `{"data": {"jobs": "2"}}`)
	f.Until(workflows, "b", harness.Has[events.LockAcquired](1))
}

func TestAFullNamespaceHoldsUpNoOther(t *testing.T) {
	f := setUp(t, "--parallelism", "2", "--namespace-parallelism", "1")
	elsewhere := *f.Server
	elsewhere.Client = new(*f.Client)
	elsewhere.Namespace = f.Namespace + "-other"
	f.Apply(gate("running", ""))
	f.Until(workflows, "running", harness.Has[events.WorkflowStarted](1))
	f.Apply(gate("queued", "activeDeadlineSeconds: 600,"))
	f.Until(workflows, "queued", harness.Has[events.LockAwaited](1))
	assert.Contains(t, f.Status("queued").Message, "too many workflows are already running")
	elsewhere.Apply(gate("unhindered", ""))
	elsewhere.Until(workflows, "unhindered", harness.Has[events.WorkflowStarted](1))

	f.Kill()
	f.Restart()
	f.resume("running")
	history := f.Until(workflows, "queued", harness.Has[events.WorkflowStarted](1))
	assert.Equal(t, harness.TimesOf[events.WorkflowStarted](history)[0].Add(600*time.Second), harness.Of[events.WorkflowStarted](history)[0].Deadline)
}

func TestACacheOutlivesItsWorkflowAndAKill(t *testing.T) {
	f := setUp(t)
	template := "memoize: {key: k, cache: {configMap: {name: c}}}, outputs: {parameters: [{name: by, valueFrom: {path: /tmp/by}}]}, " +
		shell("echo {{workflow.name}} > /tmp/by")
	f.Apply(onePod("first", "ttlStrategy: {secondsAfterCompletion: 0},", template))
	f.Until(workflows, "first", harness.Has[events.TTLExpired](1))
	f.Kill()
	f.Restart()
	f.Apply(onePod("second", "", template))
	status, _ := f.Finish("second")
	assert.True(t, status.Nodes["second"].MemoizationStatus.Hit)
	assert.Equal(t, "first", status.Nodes["second"].Outputs.Parameters[0].Value)
	assert.Empty(t, f.pods("second"))
}
