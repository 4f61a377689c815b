//go:build cluster

package cluster

import (
	"context"
	"crypto/rand"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"

	adapter "github.com/wakeline/wakeline/adapters/kubernetes"
	"github.com/wakeline/wakeline/domain/pod"
)

func TestAClaimGoesOnceOnlyFinishedPodsNameIt(t *testing.T) {
	t.Parallel()
	ctx, name := t.Context(), "test"+strings.ToLower(rand.Text()[:8])
	f := fixture{kube: kubernetes.NewForConfigOrDie(kubeConfig(t))}
	f.makeNamespace(t, name)
	cluster, err := adapter.New(kubeConfig(t), name, nil)
	require.NoError(t, err)
	owner, later := pod.Owner{Namespace: name, Name: "flow", UID: "first"}, pod.Owner{Namespace: name, Name: "flow", UID: "second"}
	template := corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Name: "work"}, Spec: corev1.PersistentVolumeClaimSpec{
		AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce}, StorageClassName: &name,
		Resources: corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Mi")}},
	}}
	for _, object := range []metav1.Object{pod.Claim(owner, name, template), pod.Anchor(owner, name)} {
		uid, err := cluster.CreateObject(ctx, object)
		require.NoError(t, err)
		again, err := cluster.CreateObject(ctx, object)
		require.NoError(t, err)
		assert.Equal(t, uid, again)
	}
	_, err = cluster.CreateObject(ctx, pod.Claim(later, name, template))
	require.ErrorContains(t, err, "earlier workflow")
	require.NoError(t, cluster.DeleteObject(ctx, pod.ObjectRef{Kind: pod.KindClaim, Ref: pod.Ref{Owner: later, Name: "flow-work"}}))
	refs, err := cluster.Objects(ctx)
	require.NoError(t, err)
	require.Len(t, refs, 2)

	// On a node that does not exist, the pod protects the claim and no kubelet writes its status.
	pods := f.kube.CoreV1().Pods(name)
	_, err = pods.Create(ctx, &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "user"}, Spec: corev1.PodSpec{
		NodeName: name, RestartPolicy: corev1.RestartPolicyNever, Containers: []corev1.Container{{Name: "main", Image: "unused"}},
		Volumes: []corev1.Volume{{Name: "work", VolumeSource: corev1.VolumeSource{
			PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "flow-work"},
		}}},
	}}, metav1.CreateOptions{})
	require.NoError(t, err)
	t.Cleanup(func() {
		require.NoError(t, pods.Delete(context.Background(), "user", metav1.DeleteOptions{GracePeriodSeconds: new(int64(0))}))
	})
	require.ErrorContains(t, cluster.DeleteObject(ctx, refs[0]), `pod "user" still uses the claim`)
	_, err = cluster.CreateObject(ctx, pod.Claim(owner, name, template))
	require.ErrorContains(t, err, "still being deleted")

	_, err = pods.Patch(ctx, "user", types.MergePatchType, []byte(`{"status": {"phase": "Succeeded"}}`), metav1.PatchOptions{}, "status")
	require.NoError(t, err)
	for _, ref := range append(refs, refs...) {
		require.NoError(t, cluster.DeleteObject(ctx, ref))
	}
	refs, err = cluster.Objects(ctx)
	require.NoError(t, err)
	assert.Empty(t, refs)
}
