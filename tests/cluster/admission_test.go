//go:build cluster

package cluster

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/kubectl/pkg/drain"

	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/tests/harness"
)

func TestADrainTakesARunningStepWithoutForce(t *testing.T) {
	f := setUp(t)
	f.Apply(onePod("drained", "", shell("sleep 600")))
	f.Until(workflows, "drained", harness.Has[events.PodRunning](1))
	step := f.pods("drained")[0]

	// This is kubectl drain, less its cordon.
	drainer := drain.Helper{
		Ctx: t.Context(), Client: f.kube, Out: io.Discard, ErrOut: io.Discard, DeleteEmptyDirData: true,
		PodSelector: spec.LabelWorkflow + "=drained",
	}
	taken, refusals := drainer.GetPodsForDeletion(step.Spec.NodeName)
	require.Empty(t, refusals)
	assert.NotEmpty(t, taken.Pods())
	require.NoError(t, f.evict(step.Name))
	status, _ := f.Finish("drained")
	assert.Contains(t, status.Message, "pod deleted")
}

func TestAStepKeepsItsAccountsPullSecretsBesideTheShims(t *testing.T) {
	f := setUp(t, "--shim-pull-secret", "for-shim")
	f.kubectl("", "patch", "serviceaccount", "default", "--patch", `{"imagePullSecrets": [{"name": "account"}]}`)
	f.Apply(onePod("pulls", "", shell("echo 1 >/tmp/out")+withOutput))
	f.Finish("pulls")
	assert.Equal(t, []corev1.LocalObjectReference{{Name: "account"}, {Name: "for-shim"}}, f.pods("pulls")[0].Spec.ImagePullSecrets)
}

// inject adds containers to a pod that is being created, as a webhook would.
func inject(t *testing.T, r *http.Request, count int) {
	codec, created := protobuf.NewSerializer(scheme.Scheme, scheme.Scheme), &corev1.Pod{}
	body, err := io.ReadAll(r.Body)
	assert.NoError(t, err)
	_, _, err = codec.Decode(body, nil, created)
	assert.NoError(t, err)
	for i := range count {
		injected := corev1.Container{Name: fmt.Sprint("injected-", i), Image: "busybox:1", Command: []string{"true"}}
		created.Spec.Containers = append(created.Spec.Containers, injected)
	}
	created.TypeMeta = metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"}
	var changed bytes.Buffer
	assert.NoError(t, codec.Encode(created, &changed))
	r.Body, r.ContentLength = io.NopCloser(&changed), int64(changed.Len())
}

func TestAReportIsWholeBesideManyInjectedContainers(t *testing.T) {
	var patches atomic.Int32
	f := setUp(t, withProxy(t, func(w http.ResponseWriter, r *http.Request) bool {
		if r.Method == http.MethodPost && strings.HasSuffix(r.URL.Path, "/pods") {
			inject(t, r, 10)
		}
		if r.Method == http.MethodPatch && patches.Add(1) == 1 {
			w.WriteHeader(http.StatusServiceUnavailable)
			return true
		}
		return false
	})...)
	// It would fit the message of a pod with four injected containers. A step that fails has only that
	// message to report by.
	value := strings.Repeat("x", 1_200)
	f.Apply(onePod("crowded", "", shell("printf "+value+" >/tmp/out; exit 1")+withOutput))
	status, _ := f.Finish("crowded")
	require.Equal(t, events.Failed, status.Phase, status.Message)
	assert.Contains(t, f.pods("crowded")[0].Annotations, "wakeline.io/message-bytes")
	parameters := harness.Node(t, status, "crowded").Outputs.Parameters
	require.Len(t, parameters, 1, status.Message)
	assert.Equal(t, value, parameters[0].Value)
}
