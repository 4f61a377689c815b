package pod

import (
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	scheduling "k8s.io/component-helpers/resource"

	"github.com/wakeline/wakeline/events"
)

// footprintOf has the images only once the step has started, so that each container's start is no news by itself.
// A worker's has the requests of one of its steps.
func footprintOf(pod *corev1.Pod, seen Observation) events.Footprint {
	footprint := events.Footprint{Requests: requestsOf(pod), ScheduledAt: scheduledAt(pod)}
	if pool, isWorker := PoolOf(pod); isWorker && pool.Capacity > 1 {
		whole, steps := footprint.Requests, int64(pool.Capacity)
		footprint.Requests = &events.Requests{MilliCPU: whole.MilliCPU / steps, MemoryBytes: whole.MemoryBytes / steps}
	}
	if seen.Started || seen.End.Phase != "" {
		footprint.ImageIDs = ImageIDs(pod)
	}
	if seen.End.Phase != "" && !seen.End.Lingering {
		footprint.ExitedAt = exitedAt(pod, seen.End)
	}
	return footprint
}

// requestsOf uses the scheduler's own sum over containers, init containers, native sidecars and overhead.
func requestsOf(pod *corev1.Pod) *events.Requests {
	defaulted := corev1.Pod{Spec: corev1.PodSpec{
		InitContainers: withLimitsAsRequests(pod.Spec.InitContainers),
		Containers:     withLimitsAsRequests(pod.Spec.Containers),
		Resources:      pod.Spec.Resources,
		Overhead:       pod.Spec.Overhead,
	}}
	requests := &events.Requests{}
	for name, quantity := range scheduling.PodRequests(&defaulted, scheduling.PodResourcesOptions{}) {
		switch {
		case name == corev1.ResourceCPU:
			requests.MilliCPU = quantity.MilliValue()
		case name == corev1.ResourceMemory:
			requests.MemoryBytes = quantity.Value()
		case strings.Contains(string(name), "/") && quantity.Sign() > 0:
			if requests.Devices == nil {
				requests.Devices = map[string]int64{}
			}
			requests.Devices[string(name)] = quantity.Value()
		}
	}
	return requests
}

// withLimitsAsRequests does what an API server has done already, for a pod that has met none.
func withLimitsAsRequests(containers []corev1.Container) []corev1.Container {
	containers = slices.Clone(containers)
	for i, container := range containers {
		if len(container.Resources.Limits) > 0 {
			requests := maps.Clone(container.Resources.Limits)
			maps.Copy(requests, container.Resources.Requests)
			containers[i].Resources.Requests = requests
		}
	}
	return containers
}

// scheduledAt is zero for a pod without a machine. One that named its machine has had it from the start.
func scheduledAt(pod *corev1.Pod) time.Time {
	at := conditionOf(pod, corev1.PodScheduled, corev1.ConditionTrue).LastTransitionTime
	if at.IsZero() {
		at = pod.CreationTimestamp
	}
	if pod.Spec.NodeName == "" || at.IsZero() {
		return time.Time{}
	}
	return at.UTC().Truncate(time.Second)
}

// exitedAt is zero unless an exit ended the pod: that of an init container that succeeded says nothing of its end.
func exitedAt(pod *corev1.Pod, end End) time.Time {
	var last corev1.ContainerStateTerminated
	for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if hasRun(status) && status.State.Terminated.FinishedAt.After(last.FinishedAt.Time) {
			last = *status.State.Terminated
		}
	}
	if last.FinishedAt.Unix() <= 0 || (!end.Exited && last.ExitCode == 0) {
		return time.Time{}
	}
	return last.FinishedAt.UTC().Truncate(time.Second)
}

// ImageIDs says what the kubelet has run in each container that is not Wakeline's own.
func ImageIDs(pod *corev1.Pod) (ids map[string]string) {
	for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if status.ImageID == "" || IsOwnContainer(status.Name) {
			continue
		}
		if ids == nil {
			ids = map[string]string{}
		}
		ids[status.Name] = strings.TrimPrefix(strings.TrimPrefix(status.ImageID, "docker-pullable://"), "docker://")
	}
	return ids
}
