package pod

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/wakeline/wakeline/events"
)

const (
	// LabelPool has a worker's Pool.ID, for kubectl to select by.
	LabelPool = "wakeline.io/pool"
	// annotationPool has all of its Pool.
	annotationPool = "wakeline.io/pool"
)

// poolID relies on Kubernetes' encoding of protocol buffers, which sorts the keys of maps.
func poolID(shape *corev1.Pod) (string, error) {
	encoded, err := shape.Marshal()
	sum := sha256.Sum256(encoded)
	return hex.EncodeToString(sum[:10]), err
}

func markPool(worker *corev1.Pod, pool events.Pool) {
	encoded, _ := json.Marshal(pool) // Strings and numbers always encode.
	worker.Labels[LabelPool], worker.Annotations[annotationPool] = pool.ID, string(encoded)
}

// PoolOf gives the pool of a worker, and false for any other pod.
func PoolOf(pod metav1.Object) (pool events.Pool, isWorker bool) {
	encoded := pod.GetAnnotations()[annotationPool]
	if encoded == "" || json.Unmarshal([]byte(encoded), &pool) != nil || pool.ID == "" || pool.Capacity < 1 {
		return events.Pool{}, false
	}
	return pool, true
}

// NamespaceOwner stands in for a workflow as the owner of a pool that serves a whole namespace. Its UID has the form of
// a workflow's, but version 8, which none of those has.
func NamespaceOwner(namespace, poolID string) Owner {
	sum := sha256.Sum256([]byte(namespace + "/" + poolID))
	sum[6], sum[8] = sum[6]&0x0f|0x80, sum[8]&0x3f|0x80
	uid := fmt.Sprintf("%x-%x-%x-%x-%x", sum[:4], sum[4:6], sum[6:8], sum[8:10], sum[10:16])
	return Owner{Namespace: namespace, Name: "wakeline-pool", UID: uid}
}

// WorkerName is the name of each pod that a slot has in turn.
func WorkerName(owner Owner, poolID string, slot int) string {
	return fmt.Sprintf("%s-worker-%s-%d", owner.Name, poolID, slot)
}

// WorkerToken turns strangers away cheaply. Which pod its bearer is, only an Identity proves.
func (s Shim) WorkerToken(ownerUID, worker string) string {
	return s.sign("worker/" + ownerUID + "/" + worker)
}

// Identity is the pod that the cluster has bound a token to.
type Identity struct {
	Namespace, Name, UID string
}

// ErrNotAPod says that a token is not one that the cluster gave to a living pod for protocol.IdentityAudience.
var ErrNotAPod = errors.New("that is not a worker's token")
