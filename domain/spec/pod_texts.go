package spec

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/wakeline/wakeline/domain/expression"
)

// PodText is a field with tags that is substituted when a pod is built.
type PodText struct {
	Field string
	Text  expression.Text
	// KeepsTags says that a tag which cannot be resolved reaches the pod. In a patch it is an error, and a volume is
	// only for a pod that mounts it.
	KeepsTags bool
}

// TextsOf lists the fields of value that have tags.
func TextsOf[T any](value T, path *field.Path) (texts []PodText) {
	expression.MapStrings(value, path, func(path *field.Path, text string) string {
		if expression.HasTags(text) {
			texts = append(texts, PodText{Field: path.String(), Text: expression.Written(text)})
		}
		return text
	})
	return texts
}

// podFields are those of a routine in which a tag that cannot be resolved reaches its pod. The others are
// substituted when the node starts or ends, or are patches and volumes.
func podFields(r *Routine) Template {
	template := *r.Template
	template.Inputs, template.Annotations, template.RetryStrategy = Parameters{}, nil, nil
	template.Metrics, template.Memoize, template.Synchronization = nil, nil, nil
	template.Volumes, template.PodSpecPatch = nil, ""
	for _, input := range r.Inputs.Artifacts {
		template.Inputs.Artifacts = append(template.Inputs.Artifacts, Artifact{Path: input.Path})
	}
	return template
}

// PodTexts lists the fields with tags that a routine's pods are built from: its own, and the workflow's.
func (p *Program) PodTexts(r *Routine) []PodText {
	options := p.Spec.WorkflowPodOptions
	options.Volumes, options.PodSpecPatch = nil, ""
	texts := slices.Concat(TextsOf(podFields(r), nil), TextsOf(options, field.NewPath("spec")))
	for i := range texts {
		texts[i].KeepsTags = true
	}
	volumes, patches := slices.Concat(r.Volumes, p.Spec.Volumes), []string{r.PodSpecPatch, p.Spec.PodSpecPatch}
	return slices.Concat(texts, TextsOf(volumes, nil), TextsOf(patches, nil), TextsOf(p.RetryStrategy(r), nil))
}
