package pod

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/wakeline/wakeline/domain/expression"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
)

// Request is one attempt at a pod template. Everything but the patches has had its tags substituted.
type Request struct {
	Owner                  Owner
	Name, NodeName, NodeID string

	Workflow  spec.WorkflowPodOptions
	Template  *spec.Template
	Enclosing spec.Scheduling
	// Scope substitutes the patches, which are text until then.
	Scope *expression.Scope

	// Inputs are loaded before the step, and Outputs saved after it. Logs has an artifact for each container
	// whose log is saved too, by the container's name. Source is what a data template lists.
	Inputs, Outputs []events.Artifact
	Logs            map[string]events.Artifact
	Source          events.Location
	// Archive is the folder of the outputs that name no key, if there are any.
	Archive events.Location
	// Anchor is what setOwnerReference makes the owner of a resource.
	Anchor *metav1.OwnerReference
	// Plugins are for a plugin template, and Parameters the inputs that they are told of.
	Plugins    []events.Plugin
	Parameters []events.Parameter

	// Fingerprint is that of the step's inputs.
	Fingerprint string
	// TraceVariables are TRACEPARENT and TRACESTATE, if the workflow is part of a trace.
	TraceVariables map[string]string

	CaptureResult bool
	// ActiveSeconds lets the kubelet enforce a deadline while Wakeline is down. Zero is none.
	ActiveSeconds int64
	// Deadline is when Wakeline stops the step, or the zero time.
	Deadline    time.Time
	AvoidHosts  []string
	Entrypoints map[string]Entrypoint

	// Unshared, if set, is why the step was taken back from a pool. It gets a pod of its own, with that as a warning.
	Unshared string
	// Guarded says that the workflow has a disruption budget or volume claims, so that it shares no pod with another.
	Guarded bool
}

// Settings are what the operator says about pods.
type Settings struct {
	Installation string
	// InstanceID, if set, is on every pod. Namespaces, if there are any, are the only ones where workflows run.
	InstanceID string
	Namespaces []string
	Shim       Shim
	// MainContainer, if set, lies under the containers that do a step's own work, but for an http or a plugin template's.
	MainContainer *corev1.Container
	// ArtifactFolder is the folder store on the pods' machine, if there is one. Each namespace has a folder in it.
	ArtifactFolder string
	Workers        Workers
}

// Covers reports whether workflows may run in a namespace.
func (s Settings) Covers(namespace string) bool {
	return len(s.Namespaces) == 0 || slices.Contains(s.Namespaces, namespace)
}

// Build makes the pod. It gives *EntrypointNeededError if it would first like to know about an image.
func Build(r Request, settings Settings) (*corev1.Pod, error) {
	a, err := declare(r, settings)
	if err != nil {
		return nil, err
	}
	if err := a.assemble(); err != nil {
		return nil, err
	}
	markWatched(a.pod)
	return a.pod, checkSizes(a.pod)
}

// declare does all that a pod of the step's own and a worker have in common.
func declare(r Request, settings Settings) (*assembly, error) {
	written := r.Template
	if written.SendsRequest() {
		settings.MainContainer = nil
	}
	r, err := asContainer(r, settings.Shim)
	if err != nil {
		return nil, err
	}
	pod, err := declared(r, settings)
	if err != nil {
		return nil, err
	}
	if r.Source.Folder != nil {
		if err := mountStore(&pod.Spec, MainOf(&pod.Spec), r.Owner, settings); err != nil {
			return nil, fmt.Errorf("data.source: %w", err)
		}
	}
	return newAssembly(pod, r, written, settings), nil
}

// declared is the pod as the manifest has it, patches included, before the shim is added.
func declared(r Request, settings Settings) (*corev1.Pod, error) {
	pod := &corev1.Pod{ObjectMeta: metadata(r, settings.Installation), Spec: baseSpec(r)}
	if settings.InstanceID != "" {
		pod.Labels[LabelInstanceID] = settings.InstanceID
	}
	markUnfinished(pod.Labels)
	if err := layUnderSteps(&pod.Spec, r, settings.MainContainer); err != nil {
		return nil, err
	}
	markRoles(pod, r)
	if r.Fingerprint != "" {
		pod.Annotations[annotationInputs] = r.Fingerprint
	}
	if hasScript(r.Template) {
		mountScript(&pod.Spec, r.Template)
	}
	if err := addPlugins(&pod.Spec, r.Plugins); err != nil {
		return nil, err
	}
	addMountedVolumes(&pod.Spec, r.Workflow.Volumes)
	var err error
	pod.Spec, err = spec.ApplyPatch(pod.Spec, r.Workflow.PodSpecPatch, r.Scope)
	if err != nil {
		return nil, fmt.Errorf("spec.podSpecPatch: %w", err)
	}
	pod.Spec, err = spec.ApplyPatch(pod.Spec, r.Template.PodSpecPatch, r.Scope)
	if err != nil {
		return nil, fmt.Errorf("podSpecPatch: %w", err)
	}
	for _, name := range stepContainers(r.Template) {
		if named(pod.Spec.Containers, name) == nil || pod.Spec.RestartPolicy == corev1.RestartPolicyAlways {
			return nil, fmt.Errorf("podSpecPatch: the container named %s must stay, and must be allowed to end", name)
		}
	}
	if missing := addMountedVolumes(&pod.Spec, r.Workflow.Volumes); missing != "" {
		return nil, fmt.Errorf("volume '%s' not found in workflow spec", missing)
	}
	avoidHosts(&pod.Spec, r.AvoidHosts)
	return pod, startPluginsFirst(&pod.Spec, r.Plugins, settings.Shim)
}

// Labels are the labels of a workflow's pod, given those that its manifest asks for.
func Labels(owner Owner, installation string, workflow, template spec.Metadata) map[string]string {
	return spec.Union(workflow.Labels, template.Labels, owner.labels(installation))
}

func metadata(r Request, installation string) metav1.ObjectMeta {
	return metav1.ObjectMeta{
		Namespace: r.Owner.Namespace,
		Name:      r.Name,
		Labels:    Labels(r.Owner, installation, r.Workflow.PodMetadata, r.Template.Metadata),
		Annotations: spec.Union(
			map[string]string{"kubectl.kubernetes.io/default-container": reporterOf(stepContainers(r.Template))},
			r.Workflow.PodMetadata.Annotations,
			r.Template.Metadata.Annotations,
			// A name holds its loop's item, which can be larger than annotations may be.
			map[string]string{
				spec.AnnotationNodeName: r.NodeName[:min(len(r.NodeName), 8<<10)],
				spec.AnnotationNodeID:   r.NodeID,
			},
		),
	}
}

func baseSpec(r Request) corev1.PodSpec {
	workflow, template := &r.Workflow, r.Template
	podSpec := corev1.PodSpec{
		RestartPolicy:                corev1.RestartPolicyNever,
		Volumes:                      template.Volumes,
		NodeSelector:                 template.NodeSelector,
		Affinity:                     cmp.Or(template.Affinity, r.Enclosing.Affinity, workflow.Affinity),
		Tolerations:                  firstFilled(template.Tolerations, r.Enclosing.Tolerations, workflow.Tolerations),
		ServiceAccountName:           cmp.Or(template.ServiceAccountName, workflow.ServiceAccountName),
		AutomountServiceAccountToken: cmp.Or(template.AutomountServiceAccountToken, workflow.AutomountServiceAccountToken),
		SecurityContext:              cmp.Or(template.SecurityContext, workflow.SecurityContext),
		SchedulerName:                cmp.Or(template.SchedulerName, workflow.SchedulerName),
		PriorityClassName:            cmp.Or(template.PriorityClassName, workflow.PodPriorityClassName),
		HostAliases:                  slices.Concat(workflow.HostAliases, template.HostAliases),
		Resources:                    cmp.Or(template.PodResources, workflow.PodResources),
		ResourceClaims:               firstFilled(template.ResourceClaims, workflow.ResourceClaims),
		ImagePullSecrets:             workflow.ImagePullSecrets,
		HostNetwork:                  workflow.HostNetwork != nil && *workflow.HostNetwork,
		DNSPolicy:                    workflow.DNSPolicy,
		DNSConfig:                    workflow.DNSConfig,
	}
	for _, inherited := range []map[string]string{r.Enclosing.NodeSelector, workflow.NodeSelector} {
		if len(podSpec.NodeSelector) == 0 {
			podSpec.NodeSelector = inherited
		}
	}
	if r.ActiveSeconds > 0 {
		podSpec.ActiveDeadlineSeconds = &r.ActiveSeconds
	}
	addContainers(&podSpec, template)
	return *podSpec.DeepCopy()
}

func firstFilled[T any](lists ...[]T) []T {
	for _, list := range lists {
		if len(list) > 0 {
			return list
		}
	}
	return nil
}

// addMountedVolumes adds those of the workflow's volumes that a container uses. It names a volume
// that is used and is nowhere.
func addMountedVolumes(podSpec *corev1.PodSpec, offered []corev1.Volume) (missing string) {
	add := func(name string) {
		isIt := func(volume corev1.Volume) bool { return volume.Name == name }
		if slices.ContainsFunc(podSpec.Volumes, isIt) {
			return
		}
		if at := slices.IndexFunc(offered, isIt); at >= 0 {
			podSpec.Volumes = append(podSpec.Volumes, offered[at])
		} else {
			missing = name
		}
	}
	for _, container := range slices.Concat(podSpec.InitContainers, podSpec.Containers) {
		for _, mount := range container.VolumeMounts {
			add(mount.Name)
		}
		for _, device := range container.VolumeDevices {
			add(device.Name)
		}
	}
	return missing
}

// avoidHosts goes by the node's own name, which is what a pod's spec records; its hostname label can differ.
func avoidHosts(podSpec *corev1.PodSpec, hosts []string) {
	if len(hosts) == 0 {
		return
	}
	podSpec.Affinity = cmp.Or(podSpec.Affinity, &corev1.Affinity{})
	podSpec.Affinity.NodeAffinity = cmp.Or(podSpec.Affinity.NodeAffinity, &corev1.NodeAffinity{})
	required := &podSpec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution
	if *required == nil || len((*required).NodeSelectorTerms) == 0 {
		*required = &corev1.NodeSelector{NodeSelectorTerms: make([]corev1.NodeSelectorTerm, 1)}
	}
	// Terms are alternatives, so each must leave the hosts out.
	for i := range (*required).NodeSelectorTerms {
		term := &(*required).NodeSelectorTerms[i]
		for _, host := range hosts {
			term.MatchFields = append(term.MatchFields, corev1.NodeSelectorRequirement{
				Key: metav1.ObjectNameField, Operator: corev1.NodeSelectorOpNotIn, Values: []string{host},
			})
		}
	}
}
