package spec

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/wakeline/wakeline/domain/expression"
	"github.com/wakeline/wakeline/events"
)

// reservedPrefix starts the names of Wakeline's own containers.
const reservedPrefix = "wakeline-"

// containerNames are those that a pod has so far.
type containerNames map[string]bool

func (taken containerNames) add(faults *Faults, path *field.Path, name string) {
	switch {
	case taken[name] || strings.HasPrefix(name, reservedPrefix):
		faults.add(path, "%q is taken", expression.Abbreviate(name))
	case !expression.HasTags(name) && len(validation.IsDNS1123Label(name)) > 0:
		faults.add(path, "%q must be lower-case letters, digits and '-'", expression.Abbreviate(name))
	}
	taken[name] = true
}

func (v *validator) checkContainers(r *Routine, path *field.Path) {
	names := containerNames{MainContainer: r.ContainerSet == nil}
	if r.Main() != nil {
		main := path.Child(r.types()[0])
		if !v.isPatched(r) {
			v.faults.addRequired(main.Child("image"), r.Main().Image)
		}
		v.checkMounts(r, r.Main().VolumeMounts, main)
	} else if r.ContainerSet != nil {
		v.checkContainerSet(r, path.Child("containerSet"), names)
	}
	names[MainContainer] = true
	checkExtras := func(extras []ExtraContainer, path *field.Path) {
		for i := range extras {
			v.checkContainer(r, &extras[i].Container, path.Index(i))
			names.add(v.failures(), path.Index(i).Child("name"), extras[i].Name)
		}
	}
	checkExtras(r.InitContainers, path.Child("initContainers"))
	checkExtras(r.Sidecars, path.Child("sidecars"))
}

func (v *validator) checkContainerSet(r *Routine, path *field.Path, names containerNames) {
	set, members := r.ContainerSet, path.Child("containers")
	if len(set.Containers) == 0 {
		v.faults.add(members, "needs at least one container")
		return
	}
	order := &DAG{}
	for i, member := range set.Containers {
		v.checkContainer(r, &member.Container, members.Index(i))
		names.add(&v.faults, members.Index(i).Child("name"), member.Name)
		order.Tasks = append(order.Tasks, Task{Step: Step{Name: member.Name}, Dependencies: member.Dependencies})
	}
	for i, member := range set.Containers {
		for j, name := range member.Dependencies {
			if !names[name] {
				v.faults.add(members.Index(i).Child("dependencies").Index(j), "there is no container %q",
					expression.Abbreviate(name))
			}
		}
	}
	checkAcyclic(&v.faults, newRoutine(&Template{DAG: order}, events.Origin{}), members)
	if !names[MainContainer] && len(r.Inputs.Artifacts)+len(r.Outputs.Artifacts)+len(r.Outputs.Parameters.Parameters) > 0 {
		v.faults.add(members, "needs a container named main, which has the input artifacts and the outputs")
	}
	v.checkMounts(r, set.VolumeMounts, path)
	if set.RetryStrategy != nil {
		_, faults := set.RetryStrategy.Rules(path.Child("retryStrategy"), true)
		v.failures().addFaults(faults)
	}
}

// mainMounts are the volumes of the container that has the inputs and the outputs.
func (t *Template) mainMounts() []corev1.VolumeMount {
	if t.Main() != nil {
		return t.Main().VolumeMounts
	}
	if t.ContainerSet == nil {
		return nil
	}
	mounts := t.ContainerSet.VolumeMounts
	for _, member := range t.ContainerSet.Containers {
		if member.Name == MainContainer {
			mounts = slices.Concat(mounts, member.VolumeMounts)
		}
	}
	return mounts
}

// isPatched reports whether a patch may bring what the template's pod lacks.
func (v *validator) isPatched(r *Routine) bool {
	return r.PodSpecPatch != "" || v.program.Spec.PodSpecPatch != ""
}

func (v *validator) checkContainer(r *Routine, container *corev1.Container, path *field.Path) {
	if !v.isPatched(r) {
		v.failures().addRequired(path.Child("image"), container.Image)
	}
	v.checkMounts(r, container.VolumeMounts, path)
}

func (v *validator) checkMounts(r *Routine, mounts []corev1.VolumeMount, owner *field.Path) {
	if len(mounts) == 0 || v.purpose == toStore || v.isPatched(r) {
		return
	}
	var volumes []string
	for _, volume := range slices.Concat(r.Volumes, v.program.Spec.Volumes) {
		volumes = append(volumes, volume.Name)
	}
	for _, claim := range v.program.Spec.VolumeClaimTemplates {
		volumes = append(volumes, claim.Name)
	}
	if slices.ContainsFunc(volumes, expression.HasTags) {
		return
	}
	for i, mount := range mounts {
		if !expression.HasTags(mount.Name) && !slices.Contains(volumes, mount.Name) && len(*v.failures()) <= maxFaults {
			v.failures().add(owner.Child("volumeMounts").Index(i).Child("name"),
				"volume '%s' not found in workflow spec%s", mount.Name, suggest(mount.Name, volumes))
		}
	}
}
