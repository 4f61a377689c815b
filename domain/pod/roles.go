package pod

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// These annotations say what a pod and its containers are for, so that its status can be read without its workflow.
const (
	annotationCollector = "wakeline.io/artifact-gc"
	annotationDaemon    = "wakeline.io/daemon"
	annotationMembers   = "wakeline.io/members"
	annotationSidecars  = "wakeline.io/sidecars"
	annotationWarnings  = "wakeline.io/warnings"
	annotationWatched   = "wakeline.io/watched"
)

func isRole(annotation, _ string) bool {
	switch annotation {
	case annotationCollector, annotationDaemon, annotationMembers, annotationSidecars, annotationWarnings, annotationWatched,
		annotationPool:
		return true
	}
	return false
}

// Roles are those of a pod's annotations that Observe, IsCollector and PoolOf read.
func Roles(pod *corev1.Pod) (roles map[string]string) {
	for name, value := range pod.Annotations {
		if !isRole(name, value) {
			continue
		}
		if roles == nil {
			roles = map[string]string{}
		}
		roles[name] = value
	}
	return roles
}

// markRoles replaces any that the manifest's own metadata claims.
func markRoles(pod *corev1.Pod, r Request) {
	maps.DeleteFunc(pod.Annotations, isRole)
	delete(pod.Labels, LabelPool)
	if r.Template.IsDaemon() {
		pod.Annotations[annotationDaemon] = "true"
	}
	if r.Template.ContainerSet != nil {
		pod.Annotations[annotationMembers] = strings.Join(stepContainers(r.Template), " ")
	}
	for _, sidecar := range r.Template.Sidecars {
		pod.Annotations[annotationSidecars] = strings.TrimSpace(pod.Annotations[annotationSidecars] + " " + sidecar.Name)
	}
}

// mayAnnounce reports whether the exit of the pod's main container is all that its step's success depends on.
func mayAnnounce(pod *corev1.Pod) bool {
	return pod.Annotations[annotationDaemon]+pod.Annotations[annotationMembers]+pod.Annotations[annotationSidecars] == ""
}

func warningsOf(pod *corev1.Pod) []string {
	return slices.Collect(strings.FieldsFuncSeq(pod.Annotations[annotationWarnings], func(r rune) bool { return r == '\n' }))
}

func namesIn(pod *corev1.Pod, annotation string) []string {
	return strings.Fields(pod.Annotations[annotation])
}
