package workflow

import (
	"cmp"
	"encoding/json"
	"maps"
	"strings"

	"github.com/wakeline/wakeline/domain/expression"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
)

// Admit makes the first event of a valid workflow, with the stored templates that it refers to.
func Admit(manifest spec.Workflow, templates spec.Pins, seed string) (events.WorkflowSubmitted, error) {
	submitted := events.WorkflowSubmitted{Templates: templates.Pinned, Seed: seed}
	merged, err := manifest.Spec.Merged(templates.Library)
	if err == nil && merged != &manifest.Spec {
		submitted.MergedSpec, err = json.Marshal(merged)
	}
	if err != nil {
		return submitted, err
	}
	meta, added := &manifest.Metadata, cmp.Or(merged.WorkflowMetadata, &spec.WorkflowMetadata{})
	meta.Labels = spec.Union(meta.Labels, settable(added.Labels))
	podNames := map[string]string{spec.AnnotationPodNameFormat: "v2"}
	meta.Annotations = spec.Union(meta.Annotations, added.Annotations, podNames)
	submitted.FinishWithin = cmp.Or(meta.Annotations[spec.AnnotationFinishWithin], templates.FinishWithinOf(&manifest.Spec))
	if ref := manifest.Spec.WorkflowTemplateRef; ref != nil && ref.ClusterScope {
		meta.Labels[spec.LabelClusterTemplate] = ref.Name
	} else if ref != nil {
		meta.Labels[spec.LabelTemplate] = ref.Name
	}
	submitted.Outline = &events.Outline{Labels: meta.Labels, Suspended: *cmp.Or(manifest.Spec.Suspend, new(false))}
	submitted.Manifest, err = json.Marshal(manifest)
	return submitted, err
}

// settable leaves out the labels that say who made the workflow, and those with tags, which wait for its start.
func settable(labels map[string]string) map[string]string {
	labels = maps.Clone(labels)
	maps.DeleteFunc(labels, func(key, value string) bool {
		return strings.HasPrefix(key, spec.LabelCreator) || expression.HasTags(key+value)
	})
	return labels
}
