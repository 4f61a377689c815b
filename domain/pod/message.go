package pod

import (
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"

	"github.com/wakeline/wakeline/shim/protocol"
)

// annotationMessageBytes corrects the room that a pod's shims were told of.
const annotationMessageBytes = "wakeline.io/message-bytes"

// messageBytes is what survives of a termination message. The kubelet shares 12 KiB evenly among a pod's containers.
func messageBytes(containers int) int { return min(protocol.MaxMessageBytes, (12<<10)/containers) }

// assumedMessageBytes allows for a few containers that admission webhooks or `kubectl debug` may add.
func assumedMessageBytes(podSpec *corev1.PodSpec) int {
	return messageBytes(max(6, containersIn(podSpec)+2))
}

func containersIn(podSpec *corev1.PodSpec) int {
	return len(podSpec.InitContainers) + len(podSpec.Containers)
}

// messageBytesVariable is read by the kubelet as the container starts, which is after the installer has run.
func messageBytesVariable() corev1.EnvVar {
	annotation := &corev1.ObjectFieldSelector{FieldPath: "metadata.annotations['" + annotationMessageBytes + "']"}
	return corev1.EnvVar{Name: protocol.MessageBytesVariable, ValueFrom: &corev1.EnvVarSource{FieldRef: annotation}}
}

// RoomAfterAdmission gives the annotations that a pod needs at once if admission has added more containers to the
// wanted one than its shims allow for.
func RoomAfterAdmission(wanted, created *corev1.Pod) map[string]string {
	reports := func(container corev1.Container) bool {
		return hasVariable(container.Env, protocol.MessageBytesVariable)
	}
	containers := containersIn(&created.Spec)
	if messageBytes(containers) >= assumedMessageBytes(&wanted.Spec) || !slices.ContainsFunc(wanted.Spec.Containers, reports) {
		return nil
	}
	room := strconv.Itoa(messageBytes(containers + 1))
	if created.Annotations[annotationMessageBytes] == room {
		return nil
	}
	return map[string]string{annotationMessageBytes: room}
}
