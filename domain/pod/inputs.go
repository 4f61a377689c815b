package pod

import (
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/shim/protocol"
	"github.com/wakeline/wakeline/shim/protocol/transfer"
)

// LoaderContainer is the init container that loads a step's input artifacts.
const LoaderContainer = "wakeline-inputs"

// addLoader has the inputs loaded in main's own image and security context. Only the image knows what user
// the step is, and files of any other could be neither changed nor, for git, trusted.
func addLoader(podSpec *corev1.PodSpec, r Request, settings Settings) error {
	main := MainOf(podSpec)
	if main == nil {
		return fmt.Errorf("inputs.artifacts: only a container named %s has them", spec.MainContainer)
	}
	loader := corev1.Container{
		Name: LoaderContainer, Image: main.Image, ImagePullPolicy: main.ImagePullPolicy,
		SecurityContext: main.SecurityContext.DeepCopy(), Resources: settings.Shim.resources(main),
		// Outputs are saved with these, such as a proxy's, and a mount's subPathExpr reads them.
		Env: slices.Clone(main.Env), EnvFrom: main.EnvFrom,
	}
	loader.Command = []string{settings.Shim.reach(podSpec, &loader, transfer.ImagePath), "load"}
	mountOnce(podSpec, &loader, workMount, emptyDir())
	inputs := slices.Clone(r.Inputs)
	var mounts []corev1.VolumeMount
	for i := range inputs {
		at := path.Join("/", inputs[i].Path)
		if enclosing, isInside := mountAround(main, at); isInside {
			enclosing.ReadOnly, enclosing.RecursiveReadOnly = false, nil
			loader.VolumeMounts, inputs[i].Path = mirrored(loader.VolumeMounts, []corev1.VolumeMount{enclosing}), at
			continue
		}
		entry := "input-" + strconv.Itoa(i)
		inputs[i].Path = path.Join(protocol.WorkFolder, entry)
		mounts = mirrored([]corev1.VolumeMount{{Name: workMount.Name, MountPath: at, SubPath: entry}}, mounts)
	}
	if err := addTransfers(podSpec, &loader, inputs, r.Owner, settings); err != nil {
		return fmt.Errorf("inputs.artifacts: %w", err)
	}
	// A runtime mounts in this order, so an input inside another must come after it.
	slices.SortFunc(mounts, func(a, b corev1.VolumeMount) int { return strings.Compare(a.MountPath, b.MountPath) })
	main.VolumeMounts = append(main.VolumeMounts, mounts...)
	for _, extra := range slices.Concat(r.Template.InitContainers, r.Template.Sidecars) {
		if container := containerOf(podSpec, extra.Name); container != nil && extra.MirrorVolumeMounts {
			container.VolumeMounts = mirrored(container.VolumeMounts, mounts)
		}
	}
	podSpec.InitContainers = slices.Insert(podSpec.InitContainers, 0, loader)
	return nil
}

// mountAround finds the innermost of the container's mounts that holds the path.
func mountAround(container *corev1.Container, at string) (innermost corev1.VolumeMount, found bool) {
	for _, mount := range container.VolumeMounts {
		mount.MountPath = path.Join("/", mount.MountPath)
		if strings.HasPrefix(at+"/", mount.MountPath+"/") && len(mount.MountPath) > len(innermost.MountPath) {
			innermost, found = mount, true
		}
	}
	return innermost, found
}
