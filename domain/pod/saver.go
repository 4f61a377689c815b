package pod

import (
	"fmt"
	"maps"
	"path"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/shim/protocol"
	"github.com/wakeline/wakeline/shim/protocol/transfer"
)

// SaverContainer runs beside a step that has artifacts, archived logs, or parameters on volumes. It has the store's
// credentials, and memory and variables of its own, so that saving needs nothing of the step and survives it.
const SaverContainer = "wakeline-outputs"

// planSaving gives nil if the pod needs no saver.
func (a *assembly) planSaving() *protocol.Saving {
	reporter := containerOf(a.spec, a.reporter)
	saving := &protocol.Saving{
		Socket: protocol.SaverSocket, OnVolumes: map[string]string{},
		Restarts: a.spec.RestartPolicy == corev1.RestartPolicyOnFailure,
	}
	var declared []string
	for _, artifact := range a.storedArtifacts() {
		declared = append(declared, artifact.Path)
	}
	// An action's parameters are written as it ends, so there is nothing to salvage.
	if !a.written.RunsAction() {
		for _, file := range a.files {
			declared = append(declared, file.Path)
		}
	}
	for _, output := range declared {
		at := resolvedIn(reporter, output)
		if _, isOnVolume := mountAround(reporter, at); isOnVolume {
			saving.OnVolumes[output] = at
		}
	}
	if !a.storesArtifacts() && len(saving.OnVolumes) == 0 {
		return nil
	}
	return saving
}

// storedArtifacts are the outputs, and then the logs.
func (a *assembly) storedArtifacts() []events.Artifact {
	stored := slices.Clone(a.Outputs)
	for _, container := range slices.Sorted(maps.Keys(a.Logs)) {
		log := a.Logs[container]
		log.Path, log.Archive = protocol.LogPath(container), unpacked
		stored = append(stored, log)
	}
	return stored
}

// addSaver puts the saver first. The step's command waits for it, and a postStart hook that waits for the command
// would keep the kubelet from starting a later container.
func (a *assembly) addSaver(w wrapping) error {
	reporter := containerOf(a.spec, a.reporter)
	saver := a.besideStep(SaverContainer, reporter)
	saver.Resources = a.Shim.saverResources(a.spec, reporter)
	program := protocol.ImagePath
	if a.storesArtifacts() {
		program = transfer.ImagePath
		if err := addTransfers(a.spec, &saver, a.storedArtifacts(), a.Owner, a.Settings); err != nil {
			return fmt.Errorf("outputs.artifacts: %w", err)
		}
	}
	saver.Command = []string{a.Shim.reach(a.spec, &saver, program), "save"}
	mountOnce(a.spec, &saver, workMount, emptyDir())
	borrowMounts(&saver, reporter, mountsWithOutputs(reporter, w.saving))
	a.spec.Containers = slices.Insert(a.spec.Containers, 0, saver)

	instructions := protocol.Instructions{
		MessagePath:  corev1.TerminationMessagePathDefault,
		MessageBytes: assumedMessageBytes(a.spec),
	}
	w.addReporting(&instructions)
	if a.Template.ContainerSet != nil {
		var err error
		instructions.Member, err = w.member(slices.Index(a.steps, a.reporter))
		if err != nil {
			return err
		}
	}
	return w.instruct(&a.spec.Containers[0], instructions)
}

// mountsWithOutputs are those around an output or inside one.
func mountsWithOutputs(step *corev1.Container, saving *protocol.Saving) (mounts []corev1.VolumeMount) {
	outputs := slices.Collect(maps.Values(saving.OnVolumes))
	for _, mount := range step.VolumeMounts {
		at := path.Join("/", mount.MountPath)
		if slices.ContainsFunc(outputs, func(output string) bool { return isWithin(output, at) || isWithin(at, output) }) {
			mounts = append(mounts, mount)
		}
	}
	return mounts
}
