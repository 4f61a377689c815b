package pod

import (
	"errors"
	"path"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/shim/protocol/transfer"
)

const storeVolume = "wakeline-store"

var unpacked = &events.Archive{None: &struct{}{}}

// addTransfers tells wakeline-artifacts, in that container, of the artifacts, and lets it into their stores.
func addTransfers(
	podSpec *corev1.PodSpec, container *corev1.Container, artifacts []events.Artifact, owner Owner, settings Settings,
) error {
	plan, err := carried(transfer.PlanVariable, transfer.Plan{Owner: owner.UID, Artifacts: artifacts})
	if err != nil {
		return err
	}
	container.Env = append(container.Env, plan...)
	return openStores(podSpec, container, artifacts, owner, settings)
}

// openStores gives a container the Secrets of the artifacts' stores, or the folder store itself.
func openStores(
	podSpec *corev1.PodSpec, container *corev1.Container, artifacts []events.Artifact, owner Owner, settings Settings,
) error {
	for _, artifact := range artifacts {
		for _, key := range artifact.Secrets() {
			container.Env = withSecret(container.Env, transfer.SecretVariable(*key), *key)
		}
		if artifact.Folder != nil {
			if err := mountStore(podSpec, container, owner, settings); err != nil {
				return err
			}
		}
	}
	return nil
}

func mountStore(podSpec *corev1.PodSpec, container *corev1.Container, owner Owner, settings Settings) error {
	if settings.ArtifactFolder == "" {
		return errors.New("the artifact is in the folder store of `wakeline dev`, which this service does not have")
	}
	mountOnce(podSpec, container, corev1.VolumeMount{Name: storeVolume, MountPath: transfer.StoreFolder}, corev1.VolumeSource{
		HostPath: &corev1.HostPathVolumeSource{
			Path: path.Join(settings.ArtifactFolder, owner.Namespace),
			Type: new(corev1.HostPathDirectoryOrCreate),
		},
	})
	return nil
}

// withSecret adds a variable that reads a Secret's key, unless there is one of that name.
func withSecret(variables []corev1.EnvVar, name string, key events.SecretKey) []corev1.EnvVar {
	if hasVariable(variables, name) {
		return variables
	}
	selector := &corev1.SecretKeySelector{LocalObjectReference: corev1.LocalObjectReference{Name: key.Name}, Key: key.Key}
	if key.Optional {
		selector.Optional = new(true)
	}
	return append(variables, corev1.EnvVar{Name: name, ValueFrom: &corev1.EnvVarSource{SecretKeyRef: selector}})
}

// mountOnce adds whichever of a volume and its mount is not there yet.
func mountOnce(podSpec *corev1.PodSpec, container *corev1.Container, mount corev1.VolumeMount, source corev1.VolumeSource) {
	if !slices.ContainsFunc(podSpec.Volumes, func(volume corev1.Volume) bool { return volume.Name == mount.Name }) {
		podSpec.Volumes = append(podSpec.Volumes, corev1.Volume{Name: mount.Name, VolumeSource: source})
	}
	container.VolumeMounts = mirrored(container.VolumeMounts, []corev1.VolumeMount{mount})
}
