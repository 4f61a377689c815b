package workflow

import (
	"encoding/json"

	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
)

// Admit makes the first event of a valid workflow, with the stored templates that it refers to.
func Admit(manifest spec.Workflow, templates spec.Pins, seed string) (events.WorkflowSubmitted, error) {
	submitted := events.WorkflowSubmitted{Templates: templates.Pinned, Seed: seed}
	meta := &manifest.Metadata
	meta.Annotations = spec.Union(meta.Annotations, map[string]string{spec.AnnotationPodNameFormat: "v2"})
	if ref := manifest.Spec.WorkflowTemplateRef; ref != nil {
		merged, err := manifest.Spec.Merged(templates.Library)
		if err != nil {
			return submitted, err
		}
		if submitted.MergedSpec, err = json.Marshal(merged); err != nil {
			return submitted, err
		}
		label := spec.LabelTemplate
		if ref.ClusterScope {
			label = spec.LabelClusterTemplate
		}
		meta.Labels = spec.Union(meta.Labels, map[string]string{label: ref.Name})
	}
	var err error
	submitted.Manifest, err = json.Marshal(manifest)
	return submitted, err
}
