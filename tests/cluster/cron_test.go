//go:build cluster

package cluster

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/tests/harness"
)

// blockedCron is a Forbid cron with a budget, whose first run has a pod and has blocked a tick.
type blockedCron struct {
	fixture
	run events.Run
	pod string
}

func startBlockedCron(f fixture, template string, running func(pod string)) blockedCron {
	f.Apply(fmt.Sprintf(`
kind: CronWorkflow
metadata: {name: job}
spec:
  schedules: ["@every 3s"]
  concurrencyPolicy: Forbid
  workflowSpec:
    entrypoint: main
    podDisruptionBudget: {minAvailable: 1}
    templates: [{name: main, %s %s}]`, template, shell("sleep 600")))
	c := blockedCron{fixture: f, run: harness.Of[events.CronTickFired](f.Until(crons, "job", harness.Has[events.CronTickFired](1)))[0].Run}
	c.pod = harness.Of[events.PodCreated](f.Until(workflows, c.run.Name, harness.Has[events.PodCreated](1)))[0].Pod
	if running != nil {
		running(c.pod)
	}
	f.Until(workflows, c.run.Name, harness.Has[events.PodRunning](1))
	skipped := harness.Of[events.CronTickSkipped](f.Until(crons, "job", harness.Has[events.CronTickSkipped](1)))
	assert.Equal(f.T, []events.Run{c.run}, skipped[0].BlockedBy)
	assert.Contains(f.T, f.explanation(crons, "job"), c.run.Name+" is still active")
	require.NotNil(f.T, f.budget(c.run.Name))
	return c
}

func (c blockedCron) assertNextTickRuns() {
	fired := harness.Of[events.CronTickFired](c.Until(crons, "job", harness.Has[events.CronTickFired](2)))
	c.Until(workflows, fired[1].Run.Name, harness.Has[events.PodCreated](1))
}

func (c blockedCron) assertRecovers() {
	history := c.Until(workflows, c.run.Name, harness.Has[events.PDBDeleted](1))
	steps := []string{"PDBCreated", "PodCreated", "PodLost", "WorkflowErrored", "PDBDeleted"}
	assert.Equal(c.T, steps, history.Names(steps...))
	assert.True(c.T, strings.HasPrefix(c.Status(c.run.Name).Message, "pod deleted"))
	assert.Nil(c.T, c.budget(c.run.Name))
	c.assertNextTickRuns()
}

func TestACronGoesOnAfterItsPodIsRemoved(t *testing.T) {
	c := startBlockedCron(setUp(t), "", nil)
	c.deletePod(c.pod, 0)
	c.assertRecovers()
}

func TestACronGoesOnAfterItsPodIsRemovedWhileWakelineIsDown(t *testing.T) {
	c := startBlockedCron(setUp(t), "", nil)
	c.Kill()
	c.deletePod(c.pod, 0)
	c.Restart()
	c.assertRecovers()
}

func TestACronGoesOnAfterItsPodHangsOnADeadNode(t *testing.T) {
	f := setUp(t)
	node := "dead-" + f.Namespace
	f.kubectl(fmt.Sprintf("{apiVersion: v1, kind: Node, metadata: {name: %s}, spec: {unschedulable: true}}", node), "apply", "-f", "-")
	t.Cleanup(func() { f.kubectl("", "delete", "node", node) })
	c := startBlockedCron(f, "podSpecPatch: 'nodeName: "+node+"',", func(pod string) {
		// This is its kubelet's last report.
		f.kubectl("", "patch", "pod", pod, "--subresource=status", "--type=merge", "--patch", `{"status": {"phase": "Running",
			"containerStatuses": [{"name": "main", "image": "", "imageID": "", "ready": true, "restartCount": 0, "state": {"running": {}}}]}}`)
	})
	c.deletePod(c.pod, 2)
	c.Until(workflows, c.run.Name, harness.Has[events.PodTerminating](1))
	c.assertRecovers()
	assert.Contains(t, c.Status(c.run.Name).Message, "did not end within its grace period")
	c.Until(workflows, c.run.Name, harness.Has[events.PodDeleted](1))
	assert.Empty(t, c.pods(c.run.Name))
}

func TestACronGoesOnWhileDeletingItsBudgetKeepsFailing(t *testing.T) {
	c := startBlockedCron(setUp(t), "", nil)
	policy := fmt.Sprintf(`
{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicy, metadata: {name: %s}, spec: {
  matchConstraints: {resourceRules: [{apiGroups: [policy], apiVersions: [v1], operations: [DELETE], resources: [poddisruptionbudgets]}]},
  validations: [{expression: "request.namespace != '%[1]s'", message: budgets are kept}]}}
---
{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicyBinding, metadata: {name: %[1]s},
  spec: {policyName: %[1]s, validationActions: [Deny]}}`, c.Namespace)
	c.kubectl("---"+policy, "apply", "-f", "-")
	harness.Eventually(t, "the policy is in force", func() bool {
		return c.kube.PolicyV1().PodDisruptionBudgets(c.Namespace).Delete(t.Context(), c.run.Name, metav1.DeleteOptions{DryRun: []string{"All"}}) != nil
	})

	c.deletePod(c.pod, 0)
	c.assertNextTickRuns()
	failures := harness.Of[events.EffectFailed](c.Until(workflows, c.run.Name, harness.Has[events.EffectFailed](1)))
	require.Len(t, failures, 1, "the same error is recorded once")
	assert.Equal(t, "DeletePDB", failures[0].Effect)
	assert.Contains(t, c.explanation(workflows, c.run.Name), "budgets are kept")
	assert.NotNil(t, c.budget(c.run.Name))

	c.kubectl("---"+policy, "delete", "-f", "-")
	c.assertRecovers()
}

func TestALostPodIsRetriedIfThePolicySaysSo(t *testing.T) {
	f := setUp(t)
	f.Apply(onePod("job", "podDisruptionBudget: {minAvailable: 1},",
		"retryStrategy: {limit: 1, retryPolicy: OnError}, "+shell("test {{retries}} = 1 || sleep 600")))
	f.deletePod(harness.Of[events.PodCreated](f.Until(workflows, "job", harness.Has[events.PodRunning](1)))[0].Pod, 30)
	history := f.Until(workflows, "job", harness.Has[events.PDBDeleted](1))
	assert.Equal(t, []string{"PodCreated", "PodLost", "RetryScheduled", "PodCreated", "WorkflowSucceeded", "PDBDeleted"},
		history.Names("PodCreated", "PodLost", "RetryScheduled", "WorkflowSucceeded", "PDBDeleted"))
}
