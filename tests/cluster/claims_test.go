//go:build cluster

package cluster

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/tests/harness"
)

func TestAClaimIsKeptForARetryAndDeletedAfterASuccess(t *testing.T) {
	f := setUp(t)
	f.kubectl(fmt.Sprintf(`{apiVersion: v1, kind: PersistentVolume, metadata: {name: %s}, spec: {storageClassName: %[1]s,
		capacity: {storage: 1Mi}, accessModes: [ReadWriteOnce], hostPath: {path: %q}}}`, f.Namespace, t.TempDir()), "create", "-f", "-")
	t.Cleanup(func() { f.kubectl("", "delete", "persistentvolume", f.Namespace, "--wait=false") })
	claims := func() int {
		list, err := f.kube.CoreV1().PersistentVolumeClaims(f.Namespace).List(t.Context(), metav1.ListOptions{})
		require.NoError(t, err)
		return len(list.Items)
	}
	f.Apply(`
kind: Workflow
metadata: {name: job}
spec:
  entrypoint: main
  volumeClaimTemplates:
  - {metadata: {name: work}, spec: {storageClassName: ` + f.Namespace + `, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Mi}}}}
  templates:
  - {name: main, steps: [[{name: write, template: write}], [{name: read, template: read}]]}
  - name: write
    container: {image: "busybox:1", command: [sh, -c, "echo once >> /work/log"], volumeMounts: [{name: work, mountPath: /work}]}
  - name: read
    container:
      image: "busybox:1"
      command: [sh, -c, 'test -e /work/tried || { touch /work/tried; exit 1; }; test "$(cat /work/log)" = once']
      volumeMounts: [{name: work, mountPath: /work}]`)
	f.Kill()
	f.Restart()
	status, _ := f.Finish("job")
	require.Equal(t, events.Failed, status.Phase)
	assert.Equal(t, 1, claims())

	_, err := f.Act(t.Context(), workflows, "job", "retry")
	require.NoError(t, err)
	f.Kill()
	f.Restart()
	f.Until(workflows, "job", harness.Has[events.ObjectDeleted](1))
	status = f.Status("job")
	assert.Equal(t, events.Succeeded, status.Phase)
	assert.Equal(t, events.Failed, status.EarlierRuns[0].Nodes[0].Phase)
	assert.Len(t, f.pods("job"), 3, "the earlier attempt's pod is kept")
	harness.Eventually(t, "the claim has gone, although its pods have not", func() bool { return claims() == 0 })
}
