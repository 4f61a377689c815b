package pod

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/shim/protocol"
	"github.com/wakeline/wakeline/shim/protocol/transfer"
)

// LoaderContainer is the init container that loads a step's input artifacts, where the installer cannot.
const LoaderContainer = "wakeline-inputs"

// placedInputs are a step's input artifacts, as the container that loads them sees them.
//
// They must belong to the step's user, or they could be neither changed nor, for git, trusted. The installer loads them
// if it can be that user, or if the step is root and so can adopt them. Otherwise only the step's image knows who
// that is, and a loader runs in it, which costs the pod a second.
type placedInputs struct {
	artifacts []events.Artifact
	// volumes are those of the step's mounts that inputs are written to.
	volumes     []corev1.VolumeMount
	needsLoader bool
	// adopt has their paths in the step, if that is to take them over.
	adopt []string
}

// placeInputs mounts each input at its path, unless one of the step's volumes is there.
func (a *assembly) placeInputs(isWrapped bool) (placed placedInputs, err error) {
	if len(a.Inputs) == 0 {
		return placed, nil
	}
	main := MainOf(a.spec)
	if main == nil {
		return placed, fmt.Errorf("inputs.artifacts: only a container named %s has them", spec.MainContainer)
	}
	placed.artifacts = slices.Clone(a.Inputs)
	var mounts []corev1.VolumeMount
	for i := range placed.artifacts {
		input := &placed.artifacts[i]
		at := path.Join("/", input.Path)
		if enclosing, isInside := mountAround(main, at); isInside {
			enclosing.ReadOnly, enclosing.RecursiveReadOnly = false, nil
			placed.volumes, input.Path = mirrored(placed.volumes, []corev1.VolumeMount{enclosing}), at
			continue
		}
		entry := "input-" + strconv.Itoa(i)
		input.Path = path.Join(protocol.WorkFolder, entry)
		mounts = mirrored([]corev1.VolumeMount{{Name: workMount.Name, MountPath: at, SubPath: entry}}, mounts)
	}
	// A runtime mounts in this order, so an input inside another must come after it.
	slices.SortFunc(mounts, func(a, b corev1.VolumeMount) int { return strings.Compare(a.MountPath, b.MountPath) })
	main.VolumeMounts = append(main.VolumeMounts, mounts...)
	mirrorMounts(a.spec, a.Template, mounts...)

	if a.Shim.Owns(main.Image) || declaredUser(a.spec, main) != nil {
		return placed, nil
	}
	placed.needsLoader = true
	if !isWrapped || len(placed.volumes) > 0 || len(a.userContainers()) > 1 || !keepsRootsPowers(a.spec, main) {
		return placed, nil
	}
	image, err := a.imageOf(main, true)
	if image.isRoot() {
		placed.needsLoader = false
		for _, mount := range mounts {
			placed.adopt = append(placed.adopt, mount.MountPath)
		}
	}
	return placed, err
}

func keepsRootsPowers(podSpec *corev1.PodSpec, step *corev1.Container) bool {
	ofPod := cmp.Or(podSpec.SecurityContext, &corev1.PodSecurityContext{})
	own := cmp.Or(step.SecurityContext, &corev1.SecurityContext{})
	dropsSome := own.Capabilities != nil && len(own.Capabilities.Drop) > 0
	return !dropsSome && !*cmp.Or(own.RunAsNonRoot, ofPod.RunAsNonRoot, new(false))
}

// loader runs in the step's image.
func (a *assembly) loader(inputs placedInputs) (corev1.Container, error) {
	loader := a.besideStep(LoaderContainer, MainOf(a.spec))
	loader.Command = []string{a.Shim.reach(a.spec, &loader, transfer.ImagePath), "load"}
	return loader, a.makeLoad(&loader, inputs)
}

func (a *assembly) makeLoad(container *corev1.Container, inputs placedInputs) error {
	main := MainOf(a.spec)
	container.Resources = a.Shim.initResources(a.spec, main, moverNeeds)
	mountOnce(a.spec, container, workMount, emptyDir())
	borrowMounts(container, main, inputs.volumes)
	if err := addTransfers(a.spec, container, inputs.artifacts, a.Owner, a.Settings); err != nil {
		return fmt.Errorf("inputs.artifacts: %w", err)
	}
	return nil
}

// mountAround finds the innermost of the container's mounts that holds the path.
func mountAround(container *corev1.Container, at string) (innermost corev1.VolumeMount, found bool) {
	for _, mount := range container.VolumeMounts {
		mount.MountPath = path.Join("/", mount.MountPath)
		if isWithin(at, mount.MountPath) && len(mount.MountPath) > len(innermost.MountPath) {
			innermost, found = mount, true
		}
	}
	return innermost, found
}

func isWithin(inner, outer string) bool { return strings.HasPrefix(inner+"/", outer+"/") }
