package pod

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/shim/protocol"
)

// Foresee is what Observe will give once the kubelet has seen the exit that the pod's shim announces. It is sure only
// of a plain success: whatever else could decide the outcome is left to the pod's status.
func Foresee(pod *corev1.Pod, heard protocol.Success) (seen Observation, isSure bool) {
	isUndisturbed := pod.DeletionTimestamp == nil && disruption(pod).Reason == "" && !isTerminal(pod)
	isUnderWay := statusOf(pod, spec.MainContainer).State.Running != nil || IsStarting(pod, spec.MainContainer)
	isWatched := slices.Contains(namesIn(pod, annotationWatched), spec.MainContainer)
	if !isUndisturbed || !isUnderWay || !isWatched || !mayAnnounce(pod) {
		return Observation{}, false
	}
	exited := pod.DeepCopy()
	for i, status := range exited.Status.ContainerStatuses {
		if status.Name == spec.MainContainer {
			exited.Status.ContainerStatuses[i].State = corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{
				StartedAt:  metav1.NewTime(heard.StartedAt),
				FinishedAt: metav1.NewTime(heard.FinishedAt),
				Message:    heard.Message,
			}}
		}
	}
	seen = Observe(exited)
	return seen, seen.End.Phase == events.Succeeded
}

// IsStarting reports whether a container's turn has come and the kubelet has not looked at it since. It may
// have run to its end meanwhile, and yet its log is refused.
func IsStarting(pod *corev1.Pod, container string) bool {
	waiting := statusOf(pod, container).State.Waiting
	return waiting != nil && isRoutine(waiting) && !isTerminal(pod) && pod.DeletionTimestamp == nil &&
		conditionOf(pod, corev1.PodInitialized, corev1.ConditionTrue).Type != ""
}
