package pod

import (
	"cmp"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/wakeline/wakeline/events"
)

// Argo's figures: what a container that asks for nothing is charged, and the units that are not 1.
var (
	assumedRequests = cpuAndMemory("100m", "100Mi")
	usageUnits      = map[corev1.ResourceName]int64{
		corev1.ResourceMemory:           100 << 20,
		corev1.ResourceStorage:          10 << 30,
		corev1.ResourceEphemeralStorage: 10 << 30,
	}
)

// usage is, for each resource, the containers' requests times their seconds. A sidecar that still runs
// counts until the last exit. The pod's own resources go to the first container that has none.
func usage(pod *corev1.Pod) (used map[string]int64) {
	statuses := slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses)
	var lastExit time.Time
	for _, status := range statuses {
		if exit := status.State.Terminated; exit != nil && exit.FinishedAt.After(lastExit) {
			lastExit = exit.FinishedAt.Time
		}
	}
	ofPod := pod.Spec.Resources
	for _, container := range slices.Concat(pod.Spec.Containers, pod.Spec.InitContainers) {
		own := container.Resources
		if ofPod != nil && len(own.Limits)+len(own.Requests) == 0 {
			own, ofPod = *ofPod, nil
		}
		seconds := secondsRun(findStatus(statuses, container.Name).State, lastExit)
		if seconds <= 0 {
			continue
		}
		requests := maps.Clone(assumedRequests)
		maps.Copy(requests, own.Limits)
		maps.Copy(requests, own.Requests)
		used = charged(used, requests, seconds)
	}
	return used
}

// stepUsage is usage for a step in a worker.
func stepUsage(footprint events.Footprint) map[string]int64 {
	requests, own := maps.Clone(assumedRequests), cmp.Or(footprint.Requests, &events.Requests{})
	if own.MilliCPU > 0 {
		requests[corev1.ResourceCPU] = *resource.NewMilliQuantity(own.MilliCPU, resource.DecimalSI)
	}
	if own.MemoryBytes > 0 {
		requests[corev1.ResourceMemory] = *resource.NewQuantity(own.MemoryBytes, resource.BinarySI)
	}
	for name, count := range own.Devices {
		requests[corev1.ResourceName(name)] = *resource.NewQuantity(count, resource.DecimalSI)
	}
	return charged(nil, requests, footprint.ExitedAt.Unix()-footprint.ScheduledAt.Unix())
}

func charged(used map[string]int64, requests corev1.ResourceList, seconds int64) map[string]int64 {
	for name, quantity := range requests {
		// In whole numbers a terabyte for a day would overflow.
		amount := int64(float64(quantity.MilliValue()) * float64(seconds) / float64(1000*max(1, usageUnits[name])))
		if amount > 0 {
			if used == nil {
				used = map[string]int64{}
			}
			used[string(name)] += amount
		}
	}
	return used
}

func secondsRun(state corev1.ContainerState, until time.Time) int64 {
	switch {
	case state.Running != nil && state.Running.StartedAt.Unix() > 0:
		return until.Unix() - state.Running.StartedAt.Unix()
	case state.Terminated != nil && state.Terminated.StartedAt.Unix() > 0: // One that could not start did so in 1970.
		return state.Terminated.FinishedAt.Unix() - state.Terminated.StartedAt.Unix()
	}
	return 0
}

func cpuAndMemory(cpu, memory string) corev1.ResourceList {
	return corev1.ResourceList{
		corev1.ResourceCPU:    resource.MustParse(cpu),
		corev1.ResourceMemory: resource.MustParse(memory),
	}
}
