//go:build cluster

package cluster

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/tests/harness"
)

func TestABudgetAllowsTheEvictionsThatItDeclares(t *testing.T) {
	for declared, allowed := range map[string]int{"minAvailable: 50%": 2, "maxUnavailable: 1": 1} {
		t.Run(declared, func(t *testing.T) {
			f := setUp(t)
			f.kubectl(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {replicas: 2, selector: {matchLabels: {app: shop}},
				template: {metadata: {labels: {app: shop}}, spec: {terminationGracePeriodSeconds: 1,
				containers: [{name: web, image: "busybox:1", command: [sleep, "600"]}]}}}}`, "apply", "-f", "-")
			// The steps ignore SIGTERM, so that an evicted one is still terminating.
			f.Apply(fmt.Sprintf(`
kind: Workflow
metadata: {name: job}
spec:
  entrypoint: main
  podMetadata: {labels: {app: shop}}
  podDisruptionBudget: {%s, selector: {matchLabels: {app: shop}}}
  podSpecPatch: "terminationGracePeriodSeconds: 200"
  templates:
  - {name: main, steps: [[{name: work, template: work, withSequence: {count: 4}}]]}
  - {name: work, %s}`, declared, shell("trap '' TERM; sleep 600")))
			history := f.Until(workflows, "job", harness.Has[events.PodRunning](4))
			assert.Equal(t, []events.PDBTranslated{{Declared: declared, LivePods: 4, MinAvailable: 4 - allowed}}, harness.Of[events.PDBTranslated](history))
			f.kubectl("", "rollout", "status", "deployment/web")
			harness.Eventually(t, "Kubernetes has counted the pods", func() bool { return f.budget("job").Status.CurrentHealthy == 4 })
			assert.EqualValues(t, 4, f.budget("job").Status.ExpectedPods, "the Deployment's pods are not counted")

			pods := f.pods("job")
			for _, pod := range pods[:allowed] {
				require.NoError(t, f.evict(pod.Name))
			}
			terminating := harness.Of[events.PodTerminating](f.Until(workflows, "job", harness.Has[events.PodTerminating](allowed)))
			assert.Contains(t, terminating[0].Reason, "EvictionByEvictionAPI")
			harness.Eventually(t, "Kubernetes has seen the evictions", func() bool { return int(f.budget("job").Status.CurrentHealthy) == 4-allowed })
			assert.True(t, apierrors.IsTooManyRequests(f.evict(pods[allowed].Name)), "one more is refused")

			web, err := f.kube.CoreV1().Pods(f.Namespace).List(t.Context(), metav1.ListOptions{LabelSelector: "pod-template-hash"})
			require.NoError(t, err)
			require.Len(t, web.Items, 2)
			for _, pod := range web.Items {
				require.NoError(t, f.evict(pod.Name), "the Deployment is unaffected")
			}

			for _, pod := range pods[:allowed] {
				f.deletePod(pod.Name, 0)
			}
			lowered := map[int]int{2: 1, 1: 2}[allowed]
			harness.Eventually(t, "the budget follows the live pods", func() bool { return f.budget("job").Spec.MinAvailable.IntValue() == lowered })
			for _, pod := range pods[allowed:] {
				f.deletePod(pod.Name, 0)
			}
			f.Until(workflows, "job", harness.Has[events.PDBDeleted](1))
		})
	}
}
