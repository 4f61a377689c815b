package pod

import (
	"encoding/json"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/strategicpatch"

	"github.com/wakeline/wakeline/domain/spec"
)

// helperPatch is what a podSpecPatch says of one of Argo's own containers. It goes to those that do its job here.
type helperPatch struct {
	corev1.Container
	targets []string
}

type helperPatches []helperPatch

// takeHelperPatches removes from a patched pod the containers that were meant as Argo's `init` and `wait`. One that the
// template has, or that has a command, is the user's own.
func takeHelperPatches(podSpec *corev1.PodSpec, template *spec.Template) (patches helperPatches) {
	own := stepContainers(template)
	for _, extra := range slices.Concat(template.InitContainers, template.Sidecars) {
		own = append(own, extra.Name)
	}
	take := func(containers *[]corev1.Container, name string, targets ...string) {
		found := named(*containers, name)
		if found == nil || slices.Contains(own, name) || len(found.Command)+len(found.Args) > 0 {
			return
		}
		patches = append(patches, helperPatch{Container: *found, targets: targets})
		*containers = slices.DeleteFunc(*containers, func(container corev1.Container) bool { return container.Name == name })
	}
	take(&podSpec.InitContainers, "init", spec.ShimContainer, LoaderContainer, MoverContainer)
	take(&podSpec.Containers, "wait", SaverContainer, MoverContainer)
	return patches
}

// apply gives a warning for what it has no use for.
func (patches helperPatches) apply(podSpec *corev1.PodSpec) (warnings []string, err error) {
	exists := func(name string) bool { return containerOf(podSpec, name) != nil }
	for _, patch := range patches {
		if !slices.ContainsFunc(patch.targets, exists) {
			warnings = append(warnings, fmt.Sprintf(
				"podSpecPatch: the part for %s does nothing in this step, whose pod needs no such container", patch.Name))
		} else if patch.Image != "" {
			warnings = append(warnings, fmt.Sprintf(
				"podSpecPatch: the image for %s is not used, since it does not have Wakeline's programs", patch.Name))
		}
		for _, name := range patch.targets {
			if err := patch.applyTo(containerOf(podSpec, name)); err != nil {
				return nil, fmt.Errorf("podSpecPatch: the part for %s: %w", patch.Name, err)
			}
		}
	}
	return warnings, nil
}

func (p helperPatch) applyTo(container *corev1.Container) error {
	if container == nil {
		return nil
	}
	p.Name, p.Image, p.TerminationMessagePath = container.Name, "", ""
	// Under Argo these start out empty, so a request of the patch's must not meet a lower limit of Wakeline's.
	for name, request := range p.Resources.Requests {
		if limit, isSet := container.Resources.Limits[name]; isSet && limit.Cmp(request) < 0 {
			container.Resources = *container.Resources.DeepCopy()
			container.Resources.Limits[name] = request
		}
	}
	for name, limit := range p.Resources.Limits {
		if request, isSet := container.Resources.Requests[name]; isSet && limit.Cmp(request) < 0 {
			container.Resources = *container.Resources.DeepCopy()
			container.Resources.Requests[name] = limit
		}
	}
	base, _ := json.Marshal(container) // Kubernetes' types always encode.
	changes, _ := json.Marshal(p.Container)
	merged, err := strategicpatch.StrategicMergePatch(base, changes, corev1.Container{})
	if err != nil {
		return err
	}
	*container = corev1.Container{}
	return json.Unmarshal(merged, container)
}
