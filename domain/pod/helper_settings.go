package pod

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

// Wakeline's own containers take their settings from the step, so that whatever admits it admits them: a quota, a
// limit range, a pod security level, or OpenShift's range of users. They name a user only if the step does.

// besideStep is a container that is the same user as the step, which only the step's image can make sure of.
func (a *assembly) besideStep(name string, step *corev1.Container) corev1.Container {
	return corev1.Container{
		Name: name, Image: step.Image, ImagePullPolicy: step.ImagePullPolicy, SecurityContext: likeStep(step.SecurityContext),
	}
}

// likeStep can read and write the step's files.
func likeStep(ofStep *corev1.SecurityContext) *corev1.SecurityContext {
	own := ofStep.DeepCopy()
	if own != nil {
		own.Privileged = nil
	}
	return own
}

// hardened is the step's identity and profiles, with no powers.
func hardened(ofStep *corev1.SecurityContext) *corev1.SecurityContext {
	own := cmp.Or(likeStep(ofStep), &corev1.SecurityContext{})
	own.AllowPrivilegeEscalation, own.ReadOnlyRootFilesystem = new(false), new(true)
	own.Capabilities = &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}}
	return own
}

// restricted is for a pod that has no step's container to go by. It meets the restricted pod security level, with
// the user of the shim's image, unless the pod asks for less.
func restricted(ofPod *corev1.PodSecurityContext) *corev1.SecurityContext {
	own := hardened(nil)
	ofPod = cmp.Or(ofPod, &corev1.PodSecurityContext{})
	if ofPod.RunAsUser == nil || *ofPod.RunAsUser != 0 {
		own.RunAsNonRoot = new(true)
	}
	if ofPod.SeccompProfile == nil {
		own.SeccompProfile = &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault}
	}
	return own
}

// declaredUser is nil if the step's image, or admission, decides it.
func declaredUser(podSpec *corev1.PodSpec, step *corev1.Container) *int64 {
	return cmp.Or(
		cmp.Or(step.SecurityContext, &corev1.SecurityContext{}).RunAsUser,
		cmp.Or(podSpec.SecurityContext, &corev1.PodSecurityContext{}).RunAsUser,
	)
}

// borrowMounts gives a container some of the step's mounts, and the variables that their subPathExpr may read.
func borrowMounts(container, step *corev1.Container, mounts []corev1.VolumeMount) {
	mounts = slices.Clone(mounts)
	for i, mount := range mounts {
		if mount.MountPropagation != nil && *mount.MountPropagation == corev1.MountPropagationBidirectional {
			mounts[i].MountPropagation = new(corev1.MountPropagationHostToContainer) // The other needs privileges.
		}
		borrowVariables(container, step, mount.SubPathExpr)
	}
	container.VolumeMounts = mirrored(container.VolumeMounts, mounts)
}

// borrowVariables adds the step's variables that a text refers to, each after those that it refers to itself.
func borrowVariables(container, step *corev1.Container, text string) {
	for _, after := range strings.Split(text, "$(")[1:] {
		name, _, _ := strings.Cut(after, ")")
		at := slices.IndexFunc(step.Env, func(variable corev1.EnvVar) bool { return variable.Name == name })
		switch {
		case hasVariable(container.Env, name):
		case at < 0:
			container.EnvFrom = step.EnvFrom
		default:
			borrowVariables(container, &corev1.Container{Env: step.Env[:at], EnvFrom: step.EnvFrom}, step.Env[at].Value)
			container.Env = append(container.Env, step.Env[at])
		}
	}
}

// needs are what one of the shim's programs may use: memory, and room for its copy in the pod's volume.
type needs struct{ memory, storage resource.Quantity }

var (
	shimNeeds  = needs{memory: resource.MustParse("32Mi"), storage: resource.MustParse("8Mi")}
	moverNeeds = needs{memory: resource.MustParse("256Mi"), storage: resource.MustParse("32Mi")}
	// What is copied counts as memory until it has been written out.
	moverCopyNeeds = needs{memory: resource.MustParse("64Mi"), storage: moverNeeds.storage}

	saverRequests = cpuAndMemory("100m", "64Mi")
	saverCPULimit = resource.MustParse("500m")
)

// initResources are the step's own, since a pod is charged for the larger of an init container and the others. Limits
// that are too low for the program are raised.
func (s Shim) initResources(podSpec *corev1.PodSpec, step *corev1.Container, program needs) corev1.ResourceRequirements {
	if s.Resources != nil {
		return *s.Resources
	}
	own := corev1.ResourceRequirements{
		Requests: basicResources(step.Resources.Requests),
		Limits:   basicResources(step.Resources.Limits),
	}
	// A container's limit may not be above its pod's.
	if limit, isSet := own.Limits[corev1.ResourceMemory]; isSet && limit.Cmp(program.memory) < 0 && podSpec.Resources == nil {
		own.Limits[corev1.ResourceMemory] = program.memory
		if isGuaranteed(step) {
			delete(own.Requests, corev1.ResourceMemory) // It becomes the limit.
		}
	}
	if limit, isSet := own.Limits[corev1.ResourceEphemeralStorage]; isSet {
		limit = limit.DeepCopy()
		limit.Add(program.storage)
		own.Limits[corev1.ResourceEphemeralStorage] = limit
	}
	return own
}

// saverResources has a request or a limit where the step has, and leaves a Guaranteed pod so.
func (s Shim) saverResources(podSpec *corev1.PodSpec, step *corev1.Container) (own corev1.ResourceRequirements) {
	if s.Resources != nil {
		return *s.Resources
	}
	if podSpec.Resources != nil {
		return own
	}
	own = corev1.ResourceRequirements{Requests: corev1.ResourceList{}, Limits: corev1.ResourceList{}}
	if limit, isSet := step.Resources.Limits[corev1.ResourceCPU]; isSet {
		own.Limits[corev1.ResourceCPU] = smaller(limit, saverCPULimit)
	}
	if _, isSet := step.Resources.Limits[corev1.ResourceMemory]; isSet {
		own.Limits[corev1.ResourceMemory] = moverNeeds.memory
	}
	if isGuaranteed(step) {
		return own
	}
	for name, usual := range saverRequests {
		if request, isSet := requestOf(step, name); isSet {
			own.Requests[name] = smaller(request, usual)
		}
	}
	return own
}

// requestOf falls back on the limit, as Kubernetes does.
func requestOf(container *corev1.Container, name corev1.ResourceName) (resource.Quantity, bool) {
	if request, isSet := container.Resources.Requests[name]; isSet {
		return request, true
	}
	limit, isSet := container.Resources.Limits[name]
	return limit, isSet
}

func isGuaranteed(container *corev1.Container) bool {
	mayBurst := func(name corev1.ResourceName) bool {
		request, _ := requestOf(container, name)
		limit, isSet := container.Resources.Limits[name]
		return !isSet || !limit.Equal(request)
	}
	return !mayBurst(corev1.ResourceCPU) && !mayBurst(corev1.ResourceMemory)
}

func smaller(a, b resource.Quantity) resource.Quantity {
	if a.Cmp(b) < 0 {
		return a
	}
	return b
}

func basicResources(all corev1.ResourceList) corev1.ResourceList {
	basic := corev1.ResourceList{}
	for _, name := range []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory, corev1.ResourceEphemeralStorage} {
		if quantity, set := all[name]; set {
			basic[name] = quantity
		}
	}
	return basic
}
