package pod

import (
	"cmp"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/wakeline/wakeline/domain/expression"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/shim/protocol/transfer"
)

// collectorSeconds leaves time to pull the image, too.
const collectorSeconds = int64((transfer.DeleteTimeout + 5*time.Minute) / time.Second)

// CollectRequest is one attempt at deleting some of a workflow's output artifacts.
type CollectRequest struct {
	Owner     Owner
	Name      string
	Artifacts []events.Artifact
	GC        spec.WorkflowArtifactGC
	Workflow  spec.WorkflowPodOptions
	// Scope substitutes GC's patch.
	Scope *expression.Scope
}

// Collector makes the pod that deletes the artifacts. It exits with 0 only if all of them are gone. It is
// placed as the workflow's steps are, but their podSpecPatch is not meant for it.
func Collector(r CollectRequest, settings Settings) (*corev1.Pod, error) {
	template := &spec.Template{Metadata: r.GC.PodMetadata, Container: &corev1.Container{
		Image:           settings.Shim.artifactsImage(),
		ImagePullPolicy: settings.Shim.PullPolicy,
		Command:         []string{transfer.ImagePath, "delete"},
		SecurityContext: restricted(r.Workflow.SecurityContext),
		// A namespace with a quota admits no container without these.
		Resources: *cmp.Or(settings.Shim.Resources, &corev1.ResourceRequirements{
			Requests: cpuAndMemory("50m", "64Mi"),
			Limits:   cpuAndMemory("200m", "128Mi"),
		}),
	}}
	template.ServiceAccountName, template.PodSpecPatch = r.GC.ServiceAccountName, r.GC.PodSpecPatch
	r.Workflow.PodSpecPatch, r.Workflow.PodResources, r.Workflow.ResourceClaims = "", nil, nil
	pod, err := declared(Request{
		Owner: r.Owner, Name: r.Name, Workflow: r.Workflow, Template: template, Scope: r.Scope, ActiveSeconds: collectorSeconds,
	}, settings)
	if err != nil {
		return nil, fmt.Errorf("artifactGC: %w", err)
	}
	delete(pod.Annotations, spec.AnnotationNodeName)
	delete(pod.Annotations, spec.AnnotationNodeID)
	pod.Annotations[annotationCollector] = "true"
	if err := addTransfers(&pod.Spec, MainOf(&pod.Spec), r.Artifacts, r.Owner, settings); err != nil {
		return nil, fmt.Errorf("artifactGC: %w", err)
	}
	return pod, nil
}

// IsCollector reports whether Collector made the pod.
func IsCollector(pod *corev1.Pod) bool { return pod.Annotations[annotationCollector] != "" }
