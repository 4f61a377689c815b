package pod

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/shim/protocol"
	"github.com/wakeline/wakeline/shim/protocol/transfer"
)

// addInstaller adds the init container that copies the shim in, writes the script and the pod's key, and loads the
// inputs or has a loader follow it.
func (a *assembly) addInstaller(wrapped []string, inputs placedInputs) error {
	isForeign := func(name string) bool { return !a.Shim.Owns(containerOf(a.spec, name).Image) }
	saverLacksProgram := a.storesArtifacts() && !a.Shim.holds(containerOf(a.spec, a.reporter).Image, transfer.ImagePath)
	copies := inputs.needsLoader || saverLacksProgram || slices.ContainsFunc(wrapped, isForeign)
	needsKey := len(wrapped) > 0 && a.Shim.CallbackURL != ""
	if !copies && !needsKey && !hasScript(a.Template) && len(a.Inputs) == 0 {
		return nil
	}
	installer, err := a.installer(copies, inputs)
	if err != nil {
		return err
	}
	if !a.written.RunsAction() && !a.shimWritesTemplate(wrapped) {
		installer.Env = append(installer.Env, a.templateVariable())
		mountOnce(a.spec, &installer, argoMount, emptyDir())
	}
	added := []corev1.Container{installer}
	if inputs.needsLoader {
		loader, err := a.loader(inputs)
		if err != nil {
			return err
		}
		added = append(added, loader)
	}
	a.spec.InitContainers = slices.Concat(added, a.spec.InitContainers)
	return nil
}

// installerImage is the smallest that has all which the pod needs, or one that it pulls anyway.
func (a *assembly) installerImage(step *corev1.Container) string {
	switch {
	case len(a.Inputs) > 0 || a.storesArtifacts():
		return a.Shim.artifactsImage()
	case a.Shim.Owns(step.Image):
		return step.Image
	}
	return a.Shim.Image
}

// bareInstaller writes the pod's key. If it copies, that is the shim, or the larger program that also moves artifacts.
func (a *assembly) bareInstaller(copies, moves bool) corev1.Container {
	step := containerOf(a.spec, a.reporter)
	program, needs := protocol.ImagePath, shimNeeds
	if moves {
		program, needs = transfer.ImagePath, moverCopyNeeds
	}
	installer := corev1.Container{
		Name:            spec.ShimContainer,
		Image:           a.installerImage(step),
		ImagePullPolicy: a.Shim.PullPolicy,
		Command:         []string{protocol.ImagePath, "install", protocol.Version},
		Resources:       a.Shim.initResources(a.spec, step, needs),

		TerminationMessagePolicy: corev1.TerminationMessageFallbackToLogsOnError,
	}
	// No policy can ask more of the installer than of the step, and the API server is slower for each field of a pod.
	if step.SecurityContext != nil {
		installer.SecurityContext = hardened(step.SecurityContext)
	}
	if copies {
		installer.Command = append(installer.Command, program)
	}
	mountOnce(a.spec, &installer, shimMount, emptyDir())
	return installer
}

func (a *assembly) installer(copies bool, inputs placedInputs) (corev1.Container, error) {
	step := containerOf(a.spec, a.reporter)
	installer := a.bareInstaller(copies, inputs.needsLoader || a.storesArtifacts())
	if hasScript(a.Template) {
		script, err := packed(protocol.ScriptVariable, []byte(a.Template.Script.Source))
		if err != nil {
			return installer, fmt.Errorf("script.source: %w", err)
		}
		installer.Env = append(installer.Env, script...)
		staging, _ := mountAround(step, protocol.ScriptFolder)
		borrowMounts(&installer, step, []corev1.VolumeMount{staging})
	}
	if len(inputs.artifacts) == 0 || inputs.needsLoader {
		return installer, nil
	}
	installer.Command[0] = transfer.ImagePath
	if len(inputs.adopt) == 0 {
		installer.SecurityContext = likeStep(step.SecurityContext)
	}
	return installer, a.makeLoad(&installer, inputs)
}
