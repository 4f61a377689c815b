//go:build cluster && soak

package cluster

import (
	"context"
	"net/url"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/wakeline/wakeline/tests/harness"
)

const (
	noisyWaiter = `{kind: Workflow, metadata: {generateName: waiter-, labels: {waits: "true"}}, spec: {entrypoint: main,
  synchronization: {mutexes: [{name: busy}]}, templates: [{name: main, suspend: {duration: 1s}}]}}`
	noisyFanOut = `{kind: Workflow, metadata: {generateName: wide-}, spec: {entrypoint: main, activeDeadlineSeconds: 60, templates: [
  {name: main, steps: [[{name: step, template: work, withSequence: {count: "200"}}]]}, {name: work, container: {image: "busybox:1", command: ["true"]}}]}}`
)

// noisyNeighbour is a namespace whose quota allows no pod.
func (f fixture) noisyNeighbour(through *harness.Server) fixture {
	noisy := fixture{Server: through.As(through.Token, f.Namespace+"-noisy"), kube: f.kube}
	noisy.makeNamespace(f.T, noisy.Namespace)
	quota := &corev1.ResourceQuota{ObjectMeta: metav1.ObjectMeta{Name: "none"}}
	quota.Spec.Hard = corev1.ResourceList{corev1.ResourcePods: resource.MustParse("0")}
	_, err := f.kube.CoreV1().ResourceQuotas(noisy.Namespace).Create(f.T.Context(), quota, metav1.CreateOptions{})
	require.NoError(f.T, err)
	return noisy
}

// makeNoise queues for one mutex faster than that is passed on, fans out into the quota, and lists. It sees that the
// mutex never has two holders.
func (f fixture) makeNoise(ctx context.Context) (submitted int) {
	holders := url.Values{"listOptions.labelSelector": {"waits=true,workflows.argoproj.io/phase=Running"}}
	for i := 0; pause(ctx, 100*time.Millisecond, 300*time.Millisecond); i++ {
		manifest := noisyWaiter
		if i%100 == 0 {
			manifest = noisyFanOut
		}
		if _, err := f.TryApply(manifest); err == nil {
			submitted++
		}
		if running, err := f.List(ctx, workflows, holders); err == nil {
			assert.LessOrEqual(f.T, len(running.Items), 1, "holders of the mutex at %s", time.Now())
		}
	}
	return submitted
}
