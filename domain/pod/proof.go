package pod

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"errors"

	corev1 "k8s.io/api/core/v1"

	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/shim/protocol"
)

// Token turns strangers away cheaply. It proves no more than that its bearer may read the pod: CheckKey does the rest.
func (s Shim) Token(workflowUID, pod string) string {
	return s.sign("keyed/" + workflowUID + "/" + pod)
}

// KeylessToken is all that a pod has which the release 86e170a started. No later pod has it.
func (s Shim) KeylessToken(workflowUID, pod string) string { return s.sign(workflowUID + "/" + pod) }

func (s Shim) sign(text string) string {
	mac := hmac.New(sha256.New, s.Secret)
	mac.Write([]byte(text))
	return hex.EncodeToString(mac.Sum(nil))
}

// What CheckKey may find.
var (
	ErrWrongKey   = errors.New("that is not the pod's key")
	ErrKeyUnknown = errors.New("the kubelet has not reported the fingerprint of the pod's key yet")
)

// CheckKey gives nil for the key that only the pod's own containers have.
func CheckKey(pod *corev1.Pod, key string) error {
	installed := findStatus(pod.Status.InitContainerStatuses, spec.ShimContainer).State.Terminated
	switch {
	case installed == nil:
		return ErrKeyUnknown
	case key == "" || installed.Message != protocol.Fingerprint(key):
		return ErrWrongKey
	}
	return nil
}
