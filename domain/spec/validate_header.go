package spec

import (
	"cmp"
	"slices"

	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/wakeline/wakeline/domain/expression"
	"github.com/wakeline/wakeline/events"
)

func validateHeader(header Header, kind events.Kind) (faults Faults) {
	longestName := LongestName(kind)
	faults.addChoice(field.NewPath("apiVersion"), header.APIVersion, APIVersionOf(kind))
	faults.addChoice(field.NewPath("kind"), header.Kind, string(kind))
	meta, path := &header.Metadata, field.NewPath("metadata")
	name, namePath := meta.Name, path.Child("name")
	if name == "" && meta.GenerateName != "" {
		name, namePath = GeneratedName(meta.GenerateName, "xxxxx", longestName), path.Child("generateName")
	}
	switch {
	case name == "":
		faults.add(namePath, "name or generateName is required")
	case len(name) > longestName:
		faults.add(namePath, "must be at most %d characters", longestName)
	case len(validation.IsDNS1123Subdomain(name)) > 0:
		faults.add(namePath, "%q must be lower-case letters, digits, '-' and '.', and start and end with a letter or a digit",
			cmp.Or(meta.Name, meta.GenerateName))
	}
	if meta.Namespace != "" && len(validation.IsDNS1123Label(meta.Namespace)) > 0 {
		faults.add(path.Child("namespace"), "%q is not the name of a namespace", expression.Abbreviate(meta.Namespace))
	}
	checkDeadlines(&faults, Metadata{Labels: meta.Labels, Annotations: meta.Annotations}, path, deadlinesOf(kind)...)
	refuseReuse(&faults, Metadata{Labels: meta.Labels, Annotations: meta.Annotations}, path)
	refuseApproval(&faults, Metadata{Labels: meta.Labels, Annotations: meta.Annotations}, path)
	checkDependencies(&faults, meta.Annotations, kind)
	if meta.UID == "" {
		return append(faults, validateMetadata(meta, path)...)
	}
	// It was read from a cluster, and these tie it to that one.
	var ties warnings
	warnOfIdle(&ties, meta, path, "it is of the object that this was exported from", "finalizers", "ownerReferences")
	meta.Finalizers, meta.OwnerReferences = nil, nil
	return slices.Concat(faults, validateMetadata(meta, path), Faults(ties))
}

// GeneratedName joins generateName to its random suffix, cutting it as Kubernetes does.
func GeneratedName(prefix, suffix string, longest int) string {
	return prefix[:min(len(prefix), longest-len(suffix))] + suffix
}

func validateMetadata(meta *metav1.ObjectMeta, path *field.Path) (faults Faults) {
	faults.addAll(metavalidation.ValidateLabels(meta.Labels, path.Child("labels")))
	faults.addAll(apivalidation.ValidateAnnotations(meta.Annotations, path.Child("annotations")))
	faults.addAll(apivalidation.ValidateFinalizers(meta.Finalizers, path.Child("finalizers")))
	faults.addAll(apivalidation.ValidateOwnerReferences(meta.OwnerReferences, path.Child("ownerReferences")))
	return faults
}

// NeedsObject refuses the fields that only Kubernetes can honour, for a service that makes no objects there.
func (m Manifest) NeedsObject() (faults Faults) {
	refuse := func(isSet bool, path *field.Path) {
		if isSet {
			faults.add(path, "needs a Kubernetes object, and this Wakeline makes none; its operator sets that with --bridge")
		}
	}
	if meta := m.Header.Metadata; meta.UID == "" {
		refuse(len(meta.Finalizers) > 0, field.NewPath("metadata", "finalizers"))
		refuse(len(meta.OwnerReferences) > 0, field.NewPath("metadata", "ownerReferences"))
	}
	if cron, isCron := m.Value.(*CronWorkflow); isCron && cron.Spec.WorkflowMetadata != nil {
		refuse(len(cron.Spec.WorkflowMetadata.Finalizers) > 0, field.NewPath("spec", "workflowMetadata", "finalizers"))
	}
	return faults
}
