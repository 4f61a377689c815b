package pod

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/wakeline/wakeline/domain/spec"
)

// MainOf finds the main container, or gives nil.
func MainOf(podSpec *corev1.PodSpec) *corev1.Container {
	return named(podSpec.Containers, spec.MainContainer)
}

func containerOf(podSpec *corev1.PodSpec, name string) *corev1.Container {
	return cmp.Or(named(podSpec.Containers, name), named(podSpec.InitContainers, name))
}

func named(containers []corev1.Container, name string) *corev1.Container {
	for i := range containers {
		if containers[i].Name == name {
			return &containers[i]
		}
	}
	return nil
}

// stepContainers names those whose end is the step's.
func stepContainers(template *spec.Template) (names []string) {
	if template.ContainerSet == nil {
		return []string{spec.MainContainer}
	}
	for _, member := range template.ContainerSet.Containers {
		names = append(names, member.Name)
	}
	return names
}

// reporterOf is main. A set without one still has logs and progress to report.
func reporterOf(stepContainers []string) string {
	if slices.Contains(stepContainers, spec.MainContainer) {
		return spec.MainContainer
	}
	return stepContainers[len(stepContainers)-1]
}

func addContainers(podSpec *corev1.PodSpec, template *spec.Template) {
	var mainMounts []corev1.VolumeMount
	if set := template.ContainerSet; set != nil {
		mainMounts = set.VolumeMounts
		for _, member := range set.Containers {
			member.VolumeMounts = mirrored(member.VolumeMounts, set.VolumeMounts)
			podSpec.Containers = append(podSpec.Containers, member.Container)
		}
	} else {
		podSpec.Containers = []corev1.Container{*template.Main()}
		podSpec.Containers[0].Name = spec.MainContainer
	}
	if main := MainOf(podSpec); main != nil {
		mainMounts = main.VolumeMounts
	}
	for i, extra := range slices.Concat(template.InitContainers, template.Sidecars) {
		if extra.MirrorVolumeMounts {
			extra.VolumeMounts = mirrored(extra.VolumeMounts, mainMounts)
		}
		if i < len(template.InitContainers) || isNative(extra) {
			podSpec.InitContainers = append(podSpec.InitContainers, extra.Container)
		} else {
			podSpec.Containers = append(podSpec.Containers, extra.Container)
		}
	}
}

// isNative reports whether a sidecar asks the kubelet to start it before main and to restart it.
func isNative(sidecar spec.ExtraContainer) bool {
	return sidecar.RestartPolicy != nil && *sidecar.RestartPolicy == corev1.ContainerRestartPolicyAlways
}

func mirrored(own, main []corev1.VolumeMount) []corev1.VolumeMount {
	borrowed := slices.DeleteFunc(slices.Clone(main), func(mount corev1.VolumeMount) bool {
		return slices.ContainsFunc(own, func(other corev1.VolumeMount) bool { return other.MountPath == mount.MountPath })
	})
	return slices.Concat(own, borrowed)
}

// mirrorMounts gives further mounts of main's to the containers that ask for those.
func mirrorMounts(podSpec *corev1.PodSpec, template *spec.Template, mounts ...corev1.VolumeMount) {
	for _, extra := range slices.Concat(template.InitContainers, template.Sidecars) {
		if container := containerOf(podSpec, extra.Name); container != nil && extra.MirrorVolumeMounts {
			container.VolumeMounts = mirrored(container.VolumeMounts, mounts)
		}
	}
}
