package pod

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/shim/protocol"
)

// A step that handles SIGTERM may exit with 0 and its work undone, and a pod's status is a poor witness of that.
// When the kubelet ends a pod, it reports the containers' exits first, as if nothing had happened. Its reason comes
// later, with the terminal phase and a DisruptionTarget that is stamped only then. If every container exited with 0,
// the phase is Succeeded and the reason is dropped, which leaves no trace of an eviction for a storage limit.
// So the shim says whether it was interrupted, and the status is asked only for the cause.

// The exit codes of a container that SIGKILL or SIGTERM has ended.
const exitKilled, exitTerminated = 137, 143

// messagePastDeadline is the kubelet's.
const messagePastDeadline = "Pod was active on the node longer than the specified deadline"

// Reasons of a DisruptionTarget that mean that the pod's kubelet may have gone silent.
const reasonPodGC, reasonTaintManager = "DeletionByPodGC", "DeletionByTaintManager"

// markWatched names the containers whose shim is the first to hear of an interruption. A preStop hook would come before it.
func markWatched(pod *corev1.Pod) {
	var names []string
	for _, container := range pod.Spec.Containers {
		hasPreStop := container.Lifecycle != nil && container.Lifecycle.PreStop != nil
		if isWrapped(container) && !hasPreStop {
			names = append(names, container.Name)
		}
	}
	if len(names) > 0 {
		pod.Annotations[annotationWatched] = strings.Join(names, " ")
	}
}

func wasInterrupted(status corev1.ContainerStatus) bool {
	if status.State.Terminated == nil {
		return false
	}
	report, err := protocol.ParseMessage(status.State.Terminated.Message)
	return err == nil && report.Interrupted
}

// endedByItself reports whether the container's shim vouches for its exit code.
func endedByItself(pod *corev1.Pod, status corev1.ContainerStatus) bool {
	exit := status.State.Terminated
	if exit == nil || exit.ExitCode == exitKilled || !slices.Contains(namesIn(pod, annotationWatched), status.Name) {
		return false
	}
	report, err := protocol.ParseMessage(exit.Message)
	return errors.Is(err, protocol.ErrNoReport) || (err == nil && !report.Interrupted && report.Problem == "")
}

// exitedEnd is the outcome of a step whose deciding container has exited. It is zero while the kubelet may be about
// to say that it ended the pod.
func exitedEnd(pod *corev1.Pod, deciding corev1.ContainerStatus, containers []corev1.ContainerStatus) End {
	exit := deciding.State.Terminated
	end := End{Phase: events.Failed, Exited: true, ExitCode: int(exit.ExitCode), TerminationMessage: exit.Message}
	isVouchedFor := !slices.ContainsFunc(containers, func(status corev1.ContainerStatus) bool {
		return !endedByItself(pod, status)
	})
	didItsWork := isVouchedFor && exit.ExitCode == 0
	interrupted := slices.IndexFunc(containers, wasInterrupted)
	switch {
	case !didItsWork && pod.DeletionTimestamp != nil && (interrupted >= 0 || mayFollowDeletion(pod, exit)):
		end.Phase, end.Message, end.Lost = events.Error, deletionReason(pod), true
	case !didItsWork && kubeletReason(pod) != "":
		end.Message = kubeletReason(pod)
	case isPastDeadline(pod, exit):
		end.Message = messagePastDeadline
	case !isVouchedFor && awaitsPhase(pod):
		return End{}
	case exit.ExitCode != 0:
		end.Message = exitMessage(deciding.Name, exit)
	case interrupted >= 0:
		end.Message = interruptionMessage(containers[interrupted].Name)
	default:
		end.Message = sidecarFailure(pod, exit.FinishedAt.Time)
		if end.Message == "" {
			end.Phase = events.Succeeded
		}
	}
	return end
}

func interruptionMessage(container string) string {
	return fmt.Sprintf("%s: Interrupted (exit code 0): it was told to end before it had finished, "+
		"as when the kubelet evicts a pod that exceeds a storage limit; the pod's Kubernetes events say why", container)
}

// mayFollowDeletion reports whether the exit may have been an answer to the deletion, or to what led to it.
func mayFollowDeletion(pod *corev1.Pod, exit *corev1.ContainerStateTerminated) bool {
	reason := disruption(pod).Reason
	if (reason == reasonPodGC || reason == reasonTaintManager) && pod.Status.Phase != corev1.PodSucceeded && isAllStopped(pod) {
		return true // Its node went down before the kubelet had said why the containers ended.
	}
	grace := seconds(pod.DeletionGracePeriodSeconds)
	if grace == 0 {
		// The kubelet's final deletion moves the timestamp up to its own time.
		grace = GracePeriod(pod)
	}
	return !exit.FinishedAt.Time.Before(pod.DeletionTimestamp.Add(-grace))
}

// kubeletReason says why the kubelet ended the pod: for pressure, a storage limit, a shutdown or a critical pod.
func kubeletReason(pod *corev1.Pod) string {
	cause := disruption(pod)
	if cause.Reason == corev1.PodReasonTerminationByKubelet {
		return joined(cmp.Or(pod.Status.Reason, cause.Reason), cmp.Or(pod.Status.Message, cause.Message))
	}
	if slices.Contains([]string{"Evicted", "Preempting", "Terminated"}, pod.Status.Reason) {
		return joined(pod.Status.Reason, pod.Status.Message)
	}
	return ""
}

func isPastDeadline(pod *corev1.Pod, exit *corev1.ContainerStateTerminated) bool {
	deadline, start := pod.Spec.ActiveDeadlineSeconds, pod.Status.StartTime
	return deadline != nil && start != nil && !exit.FinishedAt.Time.Before(start.Add(seconds(deadline)))
}

// awaitsPhase reports whether the pod is about to be terminal. A kubelet that ends a pod reports no exit until all of
// the containers have one, so an exit beside a running container is not its doing.
func awaitsPhase(pod *corev1.Pod) bool {
	return !isTerminal(pod) && pod.DeletionTimestamp == nil && pod.Spec.RestartPolicy != corev1.RestartPolicyAlways &&
		isAllStopped(pod)
}

func isAllStopped(pod *corev1.Pod) bool {
	isUnfinished := func(container corev1.Container) bool { return !hasRun(statusOf(pod, container.Name)) }
	isRunning := func(status corev1.ContainerStatus) bool { return status.State.Running != nil }
	return !slices.ContainsFunc(pod.Spec.Containers, isUnfinished) &&
		!slices.ContainsFunc(pod.Status.InitContainerStatuses, isRunning)
}

func seconds(count *int64) time.Duration {
	return time.Duration(*cmp.Or(count, new(int64))) * time.Second
}
