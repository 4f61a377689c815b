package kubernetes

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/typed/core/v1/fake"
	clienttesting "k8s.io/client-go/testing"

	"github.com/wakeline/wakeline/controller"
	"github.com/wakeline/wakeline/domain/pod"
)

// answering is a cluster that answers each get of a resource with what the map has for it then.
func answering(answers map[string]runtime.Object) (*Cluster, *fake.FakeCoreV1) {
	core := &fake.FakeCoreV1{Fake: &clienttesting.Fake{}}
	core.AddReactor("get", "*", func(action clienttesting.Action) (bool, runtime.Object, error) {
		resource := action.GetResource().GroupResource()
		if answer, has := answers[resource.Resource]; has {
			return true, answer, nil
		}
		return true, nil, apierrors.NewForbidden(resource, "", errors.New("no right"))
	})
	return &Cluster{core: core, owners: newPodOwners(core.Namespaces())}, core
}

func podOf(image string, secrets ...string) *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: "team"},
		Spec:       corev1.PodSpec{InitContainers: []corev1.Container{{Image: image}}, ImagePullSecrets: references(secrets...)},
	}
}

func references(names ...string) (secrets []corev1.LocalObjectReference) {
	for _, name := range names {
		secrets = append(secrets, corev1.LocalObjectReference{Name: name})
	}
	return secrets
}

func TestAPodIsOwnedByItsNamespaceOfToday(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		answers := map[string]runtime.Object{}
		cluster, core := answering(answers)
		for _, uid := range []types.UID{"first", "made again"} {
			answers["namespaces"] = &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{UID: uid}}
			for range 10 {
				completed, err := cluster.complete(t.Context(), podOf("app"))
				require.NoError(t, err)
				assert.Equal(t, uid, metav1.GetControllerOf(completed).UID)
			}
			time.Sleep(5 * time.Second)
		}
		assert.Len(t, core.Actions(), 2)

		grouped := podOf("app")
		grouped.Spec.SchedulerName = "volcano"
		completed, err := cluster.complete(t.Context(), grouped)
		require.NoError(t, err)
		assert.Empty(t, completed.OwnerReferences)
	})
}

func TestAPodDoesWithoutItsOwnerButWaitsForItsPullSecrets(t *testing.T) {
	answers := map[string]runtime.Object{}
	cluster, _ := answering(answers)
	cluster.Shim = pod.Shim{Image: "shim", PullSecrets: []string{"for-shim"}}
	_, err := cluster.complete(t.Context(), podOf("shim"))
	require.ErrorIs(t, err, controller.ErrNoRight)

	answers["serviceaccounts"] = &corev1.ServiceAccount{}
	completed, err := cluster.complete(t.Context(), podOf("shim"))
	require.NoError(t, err)
	assert.Equal(t, podOf("shim", "for-shim"), completed)
}

func TestTheShimsPullSecretsDisplaceNone(t *testing.T) {
	account := &corev1.ServiceAccount{ImagePullSecrets: references("account")}
	cluster, _ := answering(map[string]runtime.Object{"serviceaccounts": account})
	cluster.Shim = pod.Shim{Image: "shim", PullSecrets: []string{"for-shim"}}
	for name, test := range map[string]struct {
		pod  *corev1.Pod
		want []string
	}{
		"the account's":          {podOf("shim"), []string{"account", "for-shim"}},
		"the pod's own":          {podOf("shim", "own"), []string{"own", "for-shim"}},
		"named by the pod too":   {podOf("shim", "for-shim"), []string{"for-shim"}},
		"a pod without the shim": {podOf("app"), nil},
	} {
		before := test.pod.DeepCopy()
		completed, err := cluster.complete(t.Context(), test.pod)
		require.NoError(t, err)
		assert.Equal(t, references(test.want...), completed.Spec.ImagePullSecrets, name)
		assert.Equal(t, before, test.pod, name)
	}
}
